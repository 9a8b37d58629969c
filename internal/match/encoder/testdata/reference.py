"""Writes reference.jsonl with the model's own implementation.

pip install sentence-transformers && python reference.py > reference.jsonl
"""

import importlib
import json

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
TEXTS = [
    "Gift card",
    "",
    "BTC/USD spot quote: $0.01 per call (x402), don't over-pay!",
    "Órgãos públicos, Tagesmütter, ÉTÉ — “quoted” naïve İstanbul",
    "查询天气 ギフト Курс 🎁 a\u200bb\tc\u00a0d\x00e " + "x" * 101,  # noqa: RUF001
    " ".join(f"Research competitor pricing for deck {n}." for n in range(30)),
]


def main() -> None:
    # Imported by name, so that checking this file does not need PyTorch.
    library = importlib.import_module("sentence_transformers")
    model = library.SentenceTransformer(MODEL, revision=REVISION, device="cpu")
    for text in TEXTS:
        ids = model.tokenizer(text)["input_ids"]
        vector = [round(float(x), 6) for x in model.encode(text)]
        row = {"text": text, "ids": ids, "vector": vector}
        print(json.dumps(row, separators=(",", ":")))


if __name__ == "__main__":
    main()
