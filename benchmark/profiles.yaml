# Each profile's shared settings. A method's own go in its decorator. `paper` is the defaults.
paper: {}

laptop:
  data.frankenstein: degree
  data.max_images: 1000
  model.width: 64
  source.epochs: 30
  source.steps: 360  # reached before 30 epochs on ogbg-molhiv alone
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
