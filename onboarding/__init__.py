"""The joining site. It needs only a bundle and a table: no Flower, no Ray and no socket."""
