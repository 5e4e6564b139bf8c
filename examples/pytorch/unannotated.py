"""Trains a small Llama from `transformers`, with no annotation.

rangemark run --cuda --torch -- python unannotated.py
"""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

device = "cuda" if torch.cuda.is_available() else "cpu"
width, length = (1024, 2048) if device == "cuda" else (128, 128)
config = LlamaConfig(
    vocab_size=4096,
    hidden_size=width,
    intermediate_size=4 * width,
    num_hidden_layers=8,
    num_attention_heads=16,
)
model = LlamaForCausalLM(config).to(device, torch.bfloat16)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(config.vocab_size, (240, length))
for batch in torch.utils.data.DataLoader(tokens, batch_size=8, pin_memory=device == "cuda"):
    batch = batch.to(device, non_blocking=True)
    model(batch, labels=batch).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
