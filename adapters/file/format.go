//go:build unix

package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
)

// format is the version of the layout and of the logs.
const format = 1

// checkFormat refuses a store that this version cannot use. If there is none, it
// makes one if create is set.
func (b *backend) checkFormat(ctx context.Context, create bool) error {
	if err := b.usable(ctx); err != nil {
		return err
	}
	path := filepath.Join(b.root, "format")
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && create:
		return b.createFormat(ctx, path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: there is no store in %s; run hostler migrate", adapters.ErrFormat, b.dir)
	case err != nil:
		return err
	}
	if found := strings.TrimSpace(string(data)); found != strconv.Itoa(format) {
		return fmt.Errorf("%w: %s says %.20q, and this version reads format %d; upgrade Hostler", adapters.ErrFormat, path, found, format)
	}
	return nil
}

func (b *backend) createFormat(ctx context.Context, path string) error {
	if err := makeFolder(b.root); err != nil {
		return err
	}
	folder, err := lockFolder(ctx, b.root)
	if err != nil {
		return err
	}
	defer folder.Close()
	if _, err := os.Stat(path); err == nil {
		return b.checkFormat(ctx, false)
	}
	return replaceFile(path, func(f *os.File) error {
		_, err := fmt.Fprintln(f, format)
		return err
	})
}
