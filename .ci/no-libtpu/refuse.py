raise SystemExit('uv.lock does not cover the TPU runtime. Install with: pip install ".[tpu,train]"')
