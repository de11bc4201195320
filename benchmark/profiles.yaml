# Each profile's shared settings. A method's own go in its decorator. `paper` is the defaults.
paper: {}

laptop:
  data.frankenstein: degree
  data.max_images: 1000
  model.width: 64
  source.epochs: 100
  source.steps: 210  # 30 epochs on a domain of about 1,000 graphs; smaller ones need more epochs to learn anything
  source.patience: 30
  adapt.epochs: 150
  adapt.steps: 150

smoke:
  data.frankenstein: degree
  data.max_graphs: 96
  model.width: 16
  source.epochs: 3
  source.batch: 32
  adapt.epochs: 2
  adapt.batch: 32
  node.epochs: 10
