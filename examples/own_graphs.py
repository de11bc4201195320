"""Train on one PyG data set, and adapt to another with larger graphs."""

from torch_geometric.datasets import FakeDataset

from sfgda.benchmark import adapt, train

source = FakeDataset(200, avg_num_nodes=10, avg_degree=3, num_channels=8, num_classes=2)
target = FakeDataset(100, avg_num_nodes=25, avg_degree=3, num_channels=8, num_classes=2)

train(source, "models", profile="smoke", settings={"source.epochs": 10})
predictions = adapt("models", target)  # elsewhere, and without `source`
print(predictions.summary())
print(predictions.table.head())
