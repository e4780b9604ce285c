package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"image"
	"image/jpeg"
	_ "image/png"

	"github.com/hostler-dev/hostler/sdk"
)

type resize struct {
	Image string `json:"image"`
	Width int    `json:"width"`
}

// resize returns the name of the thumbnail. A job may run twice, and then writes the same file.
func (t *thumbnailer) resize(ctx context.Context, job *sdk.Job, in resize) (string, error) {
	if in.Width < 1 {
		return "", sdk.BadPayload("width", "must be at least 1")
	}
	data, err := t.root.ReadFile(in.Image)
	if err != nil {
		return "", err
	}
	original, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return "", sdk.Permanent(fmt.Errorf("decode %s: %w", in.Image, err))
	}
	job.Logf("read a %s of %v pixels", format, original.Bounds().Size())

	small, err := shrink(ctx, job, original, in.Width)
	if err != nil {
		return "", err
	}
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, small, &jpeg.Options{Quality: t.Quality}); err != nil {
		return "", err
	}
	// The process can be killed at any moment, so the file gets its name only once it is whole.
	name := fmt.Sprintf("%s.%d.jpg", in.Image, in.Width)
	partial := name + "." + rand.Text()
	if err := t.root.WriteFile(partial, encoded.Bytes(), 0o644); err != nil {
		return "", err
	}
	return name, t.root.Rename(partial, name)
}

// shrink takes the nearest pixel, and never enlarges.
func shrink(ctx context.Context, job *sdk.Job, from image.Image, width int) (image.Image, error) {
	bounds := from.Bounds()
	width = min(width, bounds.Dx())
	height := max(bounds.Dy()*width/max(bounds.Dx(), 1), 1)
	to := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for x := range width {
			to.Set(x, y, from.At(bounds.Min.X+x*bounds.Dx()/width, bounds.Min.Y+y*bounds.Dy()/height))
		}
		job.Progress(float64(y+1)/float64(height), "scaling")
	}
	return to, nil
}
