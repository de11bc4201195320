# Matcha's node-level studies. A table takes a cell's settings from the first grid here that covers it.

matcha:
  about: Seven base methods, alone and with Matcha, on four node-level data sets (table matcha)
  grids:
    - tasks: [Syn-Cora/*, Syn-Products/*, Twitch-E/*, OGB-Arxiv/*]
      methods:
        [erm, erm+matcha, t3a, t3a+matcha, tent, tent+matcha, adanpc, adanpc+matcha, gtrans, gtrans+matcha,
         soga, soga+matcha, graphpatcher, graphpatcher+matcha]

matcha-losses:
  about: Matcha's four losses on CSBM, with the published 50 steps of SGD, and its defaults (table matcha-losses)
  grids:
    - &losses
      tasks: [CSBM/structure/*]
      methods: [erm+matcha]
      set: &published {matcha.loss: pic, matcha.rule: fixed, matcha.steps: 50}
    - {<<: *losses, set: {<<: *published, matcha.loss: entropy}}
    - {<<: *losses, set: {<<: *published, matcha.loss: pseudo_label}}
    # This loss is not scale-free, and diverges at the published rate of 1.
    - {<<: *losses, set: {<<: *published, matcha.loss: difference, matcha.rate: 0.01}}
    - {<<: *losses, methods: [erm, erm+matcha], set: {}}
