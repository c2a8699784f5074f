"""Decisions as CUDA graphs. A graph launches a decision's hundreds of small kernels with one call from the host."""

from collections import Counter
from collections.abc import Hashable

import torch
from torch import Tensor

from pipeline.actions.observations import TimeStep
from pipeline.policy.cuda import upload
from pipeline.policy.decisions import Decision
from pipeline.policy.decoder import Decoder

EAGER_CALLS = 3
"""A shape is captured once it has been seen this often, so that a rare one costs no graph."""
MOST_GRAPHS = 16
"""Each keeps the memory of a forward pass. Further shapes run without a graph."""


class DecisionGraph:
    """`decoder.decide`, captured for one layout of its inputs. It reads the weights where they lie at the capture."""

    def __init__(
        self, decoder: Decoder, generator: torch.Generator | None, timestep: TimeStep, layout: upload.Layout
    ) -> None:
        network = decoder.network
        device = network.device
        self._layout = layout
        self._weights = list(network.state_dict().values())  # while these live, no other weights get their address
        self._buffer = upload.pack(timestep, layout).to(device, copy=True)
        inputs = upload.unpack(self._buffer, layout, timestep)
        self._graph = torch.cuda.CUDAGraph()
        if generator is not None:
            self._graph.register_generator_state(generator)
        stream = torch.cuda.Stream(device)
        stream.wait_stream(torch.cuda.current_stream(device))
        casts = torch.is_autocast_enabled(device.type)
        # Autocast's cache would put a copy of today's weights into the graph.
        with torch.autocast(device.type, torch.get_autocast_dtype(device.type), casts, cache_enabled=False):
            with torch.cuda.stream(stream):  # libraries set themselves up at their first call on a stream
                decoder.decide(inputs.observation, inputs.action_mask, generator)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._decision = decoder.decide(inputs.observation, inputs.action_mask, generator)

    def __call__(self, timestep: TimeStep) -> Decision:
        """The decision for a time step on the host. Its tensors are copies, since the next call writes the graph's."""
        self._buffer.copy_(upload.pack(timestep, self._layout), non_blocking=True)
        self._graph.replay()
        count = len(timestep.seat)

        def own(tensor: Tensor) -> Tensor:
            return tensor[:count].clone()

        made = self._decision
        return Decision(own(made.picks), own(made.log_prob), made.actions.map(own), own(made.context), None)


class DecisionGraphs:
    """The graphs of one decoder. Rows are padded to a power of two, so that few serve every batch."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._seen = Counter[Hashable]()
        self._graphs: dict[Hashable, DecisionGraph] = {}

    @staticmethod
    def serve(decoder: Decoder) -> bool:
        """Whether the network's forward pass is known to need nothing from the host."""
        network = decoder.network
        return not (network.settings.recurrent or network.settings.encoder or network.compiled)

    def decide(self, timestep: TimeStep, generator: torch.Generator | None) -> Decision | None:
        """The decision, or None where no graph fits."""
        decoder = self.decoder
        layout = upload.layout_of(timestep, 1 << (len(timestep.seat) - 1).bit_length())
        address = decoder.network.critic.head.out.weight.data_ptr()  # it changes when the network moves
        key = (layout, decoder.decoding, generator, torch.is_autocast_enabled(decoder.network.device.type), address)
        if key not in self._graphs:
            self._seen[key] += 1
            if self._seen[key] <= EAGER_CALLS or len(self._graphs) == MOST_GRAPHS:
                return None
            self._graphs[key] = DecisionGraph(decoder, generator, timestep, layout)
        return self._graphs[key](timestep)
