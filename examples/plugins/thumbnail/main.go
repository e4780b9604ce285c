// Command thumbnail is an example plugin. Decoding uploaded images is work worth
// isolating: a hostile file can take all memory or time, and here costs only its job.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/hostler-dev/hostler/sdk"
)

func main() {
	sdk.Serve(newThumbnailer(), sdk.Summary("Makes JPEG thumbnails of uploaded images."), sdk.DefaultKillMemory(1<<30))
}

type thumbnailer struct {
	sdk.Mux
	Folder  string `hcl:"folder" doc:"Where the images are."`
	Quality int    `hcl:"quality,optional" doc:"JPEG quality, from 1 to 100."`

	// root keeps a payload's paths inside Folder.
	root *os.Root
}

func newThumbnailer() *thumbnailer {
	t := &thumbnailer{Quality: 80}
	sdk.Handle(&t.Mux, "upload", t.upload)
	sdk.Handle(&t.Mux, "resize", t.resize)
	return t
}

func (t *thumbnailer) Validate() error {
	if t.Quality < 1 || t.Quality > 100 {
		return sdk.BadSetting("quality", "must be between 1 and 100")
	}
	return nil
}

func (t *thumbnailer) Start(context.Context) (err error) {
	t.root, err = os.OpenRoot(t.Folder)
	return err
}

func (t *thumbnailer) Close() error { return t.root.Close() }

type upload struct {
	Image  string `json:"image"`
	Widths []int  `json:"widths"`
}

// upload fans out a job per width, so that each is retried by itself.
func (t *thumbnailer) upload(_ context.Context, job *sdk.Job, in upload) (int, error) {
	if !fs.ValidPath(in.Image) {
		return 0, sdk.BadPayload("image", "must be a path inside the folder")
	}
	if _, err := t.root.Stat(in.Image); err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			// The file may still be on its way.
			err = sdk.RetryAfter(err, 10*time.Second)
		}
		return 0, err
	}
	for _, width := range in.Widths {
		payload, err := json.Marshal(resize{Image: in.Image, Width: width})
		if err != nil {
			return 0, err
		}
		if err := job.Enqueue(sdk.FollowUp{Queue: job.Queue, Kind: "resize", Payload: payload}); err != nil {
			return 0, err
		}
	}
	return len(in.Widths), nil
}
