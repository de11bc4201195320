# Named grids for `sfgda run --study NAME`. Each reuses the main grid's source models, artefacts and runs.

ablations:
  about: S²PLR without each of its five components (Tables VII, XII–XV)
  grids:
    - &ablated
      tasks: [Mutagenicity/node/*, DD/edge/*, FRANKENSTEIN/node/*, NCI1/node/*, ogbg-molhiv/node/*]
      methods: [s2plr]
    - {<<: *ablated, set: {s2plr.committee: gmt}}
    - {<<: *ablated, set: {s2plr.zeta: 0.0}}
    - {<<: *ablated, set: {s2plr.learn_structure: false}}
    - {<<: *ablated, set: {s2plr.rho_min: 0.0}}
    - {<<: *ablated, set: {s2plr.lambda_reg: 0.0}}

committees:
  about: One source model, three alike and three different, for five methods (Table V)
  grids:
    - tasks: &from-m0 [Mutagenicity/node/M0-*, Mutagenicity/edge/M0-*]
      methods: [graphata]
      sweep: {graphata.committee: [gcn, gcn+gcn+gcn, gin+sage+gmt]}
    - {tasks: *from-m0, methods: [gala], sweep: {gala.committee: &baseline [gmt, gmt+gmt+gmt, gin+sage+gmt]}}
    - {tasks: *from-m0, methods: [graphcta], sweep: {graphcta.committee: *baseline}}
    - {tasks: *from-m0, methods: [soga], sweep: {soga.committee: *baseline}}
    - {tasks: *from-m0, methods: [s2plr], sweep: &s2plr {s2plr.committee: [gmt, gmt+gmt+gmt, gmt+gin+pathnn]}}

pseudo-labels:
  about: Coverage and precision of S²PLR's candidates and safe set; part of the main grid (Tables IV, VI)
  grids:
    - tasks:
        - Mutagenicity/*
        - NCI1/*
        - FRANKENSTEIN/*
        - DD/*
        - ogbg-molhiv/*
        - MNIST/*
        - CIFAR10/*
      methods: [s2plr]

cost:
  about: Parameters, time and memory of adaptation (Table XI)
  grids:
    - {tasks: &one [Mutagenicity/node/M0-M1], methods: [graphata], set: {graphata.committee: gcn}}
    - {tasks: *one, methods: [gala, graphcta, soga]}
    - {tasks: *one, methods: [s2plr], sweep: *s2plr}

embeddings:
  about: Runs that keep a t-SNE of the target and its confidently wrong graphs (Figures 1, 2)
  grids:
    - {tasks: *one, methods: [gmt, soga, graphcta, gala, graphata, s2plr], set: {record.points: true}}

thresholds:
  about: S²PLR's confidence threshold ζ and neighbourhood threshold ρ_min, one at a time (Figures 3, 5, 6)
  grids:
    - tasks: &swept
        - Mutagenicity/node/M0-*
        - DD/edge/D0-*
        - FRANKENSTEIN/node/F0-*
        - NCI1/node/N0-*
        - ogbg-molhiv/node/H0-*
      methods: [s2plr]
      sweep: {s2plr.zeta: [0.5, 0.6, 0.7, 0.8, 0.9]}
    - {tasks: *swept, methods: [s2plr], sweep: {s2plr.rho_min: [0.5, 0.6, 0.7, 0.8, 0.9]}}

experts:
  about: S²PLR with one to six source experts (Figure 7)
  grids:
    - tasks: *swept
      methods: [s2plr]
      sweep:
        s2plr.committee:
          - gmt
          - gmt+gin
          - gmt+gin+pathnn
          - gmt+gin+pathnn+gcn
          - gmt+gin+pathnn+gcn+sage
          - gmt+gin+pathnn+gcn+sage+rwnn
