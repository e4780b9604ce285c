# cd examples/plugins/thumbnail && go build && mkdir -p images
# hostler run
# hostler enqueue images '{"image": "photo.jpg", "widths": [160, 640]}' --kind upload

backend "main" {
  url = "sqlite:jobs.db"
}

executor "thumbnail" {
  plugin  = "./thumbnail"
  timeout = "30s"
  targets = ["images"]

  config {
    folder  = "images"
    quality = 85
  }
}

queue "images" {
  executor = "thumbnail"
}
