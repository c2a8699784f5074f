"""Using a policy away from the pipeline: in Python, as an MLflow model, or as ONNX."""
