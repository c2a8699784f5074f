defaults: [default, _self_]

recurrent: true
