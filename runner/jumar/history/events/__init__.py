"""`system.events`: a Delivery's facts, activity and output as one numbered stream.

The three sources are written without regard to each other, so they have no common order. The first reader that meets
something new turns it into events and stores those under the next numbers. Every later reader, in any process, reads
them back. So a number never changes its meaning, and a Delivery that nobody follows pays nothing.
"""
