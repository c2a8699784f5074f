defaults: [auto, _self_]

accelerator: cpu
precision: 32-true
