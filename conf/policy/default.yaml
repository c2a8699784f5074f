hidden: 128
layers: 2
point_hidden: 32
key_size: 8
critic: detached # or shared, separate
critic_hidden: 128
critic_layers: 2
recurrent: false
flat_grid_cells: 64
encoder: null
item_table: auto # the observation field whose row i describes action i; or none
item_context: true # false scores each item without a look at the others, which is faster
attention: 0 # layers of attention among items or points
board_blocks: 0 # residual blocks over a game's board, where the observation has one
board_channels: 32
