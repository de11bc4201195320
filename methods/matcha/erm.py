"""ERM: the source model, unchanged."""

from sfgda.methods.core.registry import method
from sfgda.methods.core.run import SourceOnly
from sfgda.methods.matcha.bases import GraphMethod, NodeMethod


@method("erm", title="ERM", level="node", family="source-only")
class NodeERM(NodeMethod, SourceOnly):
    pass


@method("erm", title="ERM", family="source-only", uses=())
class GraphERM(GraphMethod, SourceOnly):
    pass
