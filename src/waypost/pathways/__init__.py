"""Metro maps, tipping points, signposts, look-ahead and advice."""
