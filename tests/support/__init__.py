"""What tests share."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COLLECTIONS = ROOT / "collections"
COLLECTION = COLLECTIONS / "ansible_collections/ops/cronlock"
