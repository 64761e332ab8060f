"""The Coordinator owns a Delivery's lifecycle: who drives it, what it waits for, and how it ends."""
