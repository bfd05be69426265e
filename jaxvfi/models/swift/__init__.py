"""The default model. A frame passes through cues, coarse, fine and render, which `model` joins."""

from jaxvfi.models.swift.model import Swift as Swift
