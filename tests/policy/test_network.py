from torch import nn

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, ObservationSpec
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings


def test_the_manuals_settings_for_net_arch_give_two_towers_of_that_shape():
    settings = PolicySettings(hidden=64, layers=2, critic="separate", critic_layers=0)
    specs = ObservationSpec((Field("x", (3,)),)), ActionSpec(ActionLayout((Segment("left"), Segment("right"))))
    layers = [module for module in Network.seeded(*specs, settings, 0).modules() if isinstance(module, nn.Linear)]
    sizes = [(layer.in_features, layer.out_features) for layer in layers]
    assert sizes == [(3, 64), (64, 64), (64, 2), (3, 64), (64, 64), (64, 1)]
