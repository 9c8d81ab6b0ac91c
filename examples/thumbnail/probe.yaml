version: 1
files:
  dot.pbm: "P1 2 2 1 0 0 1\n"
arguments:
  thumbnail: {picture: dot.pbm, size: "1:1"}
