# A snapshot that differs fails its test and leaves no file behind. INSTA_UPDATE=always rewrites it.
behavior:
  update: "no"
