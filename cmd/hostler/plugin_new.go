package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/job"
)

// pluginTemplates are the files of a new plugin, with ".tmpl" added to each name and
// PLUGIN_NAME where its name goes.
//
//go:embed all:plugin_template
var pluginTemplates embed.FS

const sdkModule = "github.com/hostler-dev/hostler"

func (a *app) pluginNewCommand() *cobra.Command {
	var sdkPath string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Start a plugin in Go, with a test and a configuration",
		Long: `Make the folder NAME with a Go module in it: a plugin, its test and a hostler.hcl that runs
it. A folder that exists is never touched.

The SDK is not published as a module, so --sdk-path must name a checkout of Hostler's source.`,
		Example: "  hostler plugin new resize --sdk-path ~/src/hostler",
		Args:    needs("NAME"),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			name := filepath.Base(dir)
			files, err := pluginFiles(name, sdkPath)
			if err != nil {
				return err
			}
			if err := createFolder(dir, files); err != nil {
				return err
			}
			return a.printResult(map[string]string{"name": name, "path": dir}, `Wrote %s. Try it:
  cd %[1]q
  go test && go build
  hostler plugin exec %s '{"name": "world"}' --kind greet
  hostler enqueue %[2]s '{"name": "world"}' --kind greet
  hostler run --drain`, dir, name)
		},
	}
	cmd.Flags().StringVar(&sdkPath, "sdk-path", "", "the `FOLDER` of a checkout of Hostler, to take the SDK from")
	return cmd
}

func pluginFiles(name, sdkPath string) (map[string][]byte, error) {
	// The name serves for a module, a program and a queue.
	if !regexp.MustCompile(`^[A-Za-z][\w-]*$`).MatchString(name) || len(name) > job.MaxQueueName {
		return nil, usagef(`NAME must be a letter followed by letters, digits, "_" and "-", at most %d in all, not %q`, job.MaxQueueName, name)
	}
	files, err := moduleFiles(name, sdkPath)
	if err != nil {
		return nil, err
	}
	return files, fs.WalkDir(pluginTemplates, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := pluginTemplates.ReadFile(path)
		files[strings.TrimSuffix(entry.Name(), ".tmpl")] = bytes.ReplaceAll(content, []byte("PLUGIN_NAME"), []byte(name))
		return err
	})
}

// moduleFiles takes over the checkout's requirements and checksums, so that the new
// module builds as it is, from what building Hostler has already downloaded.
func moduleFiles(name, sdkPath string) (map[string][]byte, error) {
	if sdkPath == "" {
		return nil, usagef("the SDK is not published as a Go module, so a plugin takes it from a checkout of Hostler's source.\n"+
			"Name the folder that holds its go.mod: hostler plugin new %s --sdk-path FOLDER", name)
	}
	checkout, err := filepath.Abs(sdkPath)
	if err != nil {
		return nil, err
	}
	manifest, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		return nil, usagef("--sdk-path is not a checkout of Hostler: %w", err)
	}
	first, requirements, _ := strings.Cut(string(manifest), "\n")
	if strings.TrimSpace(first) != "module "+sdkModule {
		return nil, usagef("--sdk-path is not a checkout of Hostler: the go.mod in %s is not that of %s", checkout, sdkModule)
	}
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	manifest = fmt.Appendf(nil, "module example.com/%s\n%s\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n", name, requirements, sdkModule, checkout)
	return map[string][]byte{"go.mod": manifest, "go.sum": sums}, err
}

// createFolder writes a new folder whole, or not at all.
func createFolder(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and was left as it is", dir)
	} else if err != nil {
		return err
	}
	for name, content := range files {
		if err := createFile(filepath.Join(dir, name), content); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	return nil
}
