# The main grid of results/laptop. results/README.md says how much of it has run.
profile: laptop
seeds: 3
methods: [+ballast, +ballast_committee, +s2plr_counts, +references, +erm, +erm+matcha, +t3a, +t3a+matcha, +tent, +tent+matcha]
