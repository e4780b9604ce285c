package main

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func start(t *testing.T, photo []byte) (plugin *sdktest.Plugin, folder string) {
	folder = t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "photo.png"), photo, 0o600); err != nil {
		t.Fatal(err)
	}
	config := sdktest.Config{Settings: map[string]any{"folder": folder}, Targets: []string{"images"}}
	return sdktest.Start(t, newThumbnailer(), config), folder
}

func TestUploadLeadsToAThumbnail(t *testing.T) {
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 400, 200))); err != nil {
		t.Fatal(err)
	}
	plugin, folder := start(t, photo.Bytes())

	uploaded := plugin.Run(sdk.Job{Queue: "images", Kind: "upload", Payload: []byte(`{"image": "photo.png", "widths": [100, 50]}`)})
	if len(uploaded.FollowUps) != 2 {
		t.Fatalf("got %+v", uploaded)
	}
	next := uploaded.FollowUps[0]
	if resized := plugin.Run(sdk.Job{Kind: next.Kind, Payload: next.Payload}); resized.Outcome != sdktest.Done || resized.Progress != 1 {
		t.Fatalf("got %+v", resized)
	}

	written, err := os.ReadFile(filepath.Join(folder, "photo.png.100.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	if size, err := jpeg.DecodeConfig(bytes.NewReader(written)); err != nil || size.Width != 100 || size.Height != 50 {
		t.Errorf("the thumbnail is %+v: %v", size, err)
	}
}

func TestFileThatIsNoImageIsDeadAtOnce(t *testing.T) {
	plugin, _ := start(t, []byte("not an image"))
	if got := plugin.Run(sdk.Job{Kind: "resize", Payload: []byte(`{"image": "photo.png", "width": 10}`)}); got.Outcome != sdktest.Permanent {
		t.Errorf("got %+v", got)
	}
}
