package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hostler-dev/hostler/internal/text"
)

// source is one file of a configuration.
type source struct {
	name string
	data []byte
}

// listFiles returns path, or the *.hcl files of that directory in the order of their
// names. It skips hidden ones, which editors leave behind.
func listFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // readFile reports the error
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fileProblem(path, reason(err))
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".hcl" && name[0] != '.' && !entry.IsDir() {
			names = append(names, filepath.Join(path, name))
		}
	}
	if len(names) == 0 {
		return nil, fileProblem(path, errors.New("the folder holds no .hcl file"))
	}
	return names, nil
}

// readSources reads the files of paths. A file that several paths include is read once.
func readSources(paths []string) ([]source, error) {
	var sources []source
	total := 0
	isRead := map[string]bool{}
	for _, path := range paths {
		names, err := listFiles(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			absoluteName, err := filepath.Abs(name)
			if err != nil {
				return nil, fileProblem(name, err)
			}
			if isRead[absoluteName] {
				continue
			}
			isRead[absoluteName] = true
			data, err := readFile(name, maxFileSize)
			if err != nil {
				return nil, fileProblem(name, err)
			}
			if total += len(data); total > maxFolderSize {
				return nil, fileProblem(path, tooLarge(maxFolderSize))
			}
			sources = append(sources, source{name: name, data: data})
		}
	}
	return sources, nil
}

func fileProblem(name string, err error) error {
	return &Problems{List: []Problem{{Range: hcl.Range{Filename: name}, Message: err.Error()}}, cause: err}
}

// readFile's errors leave out the path.
func readFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, reason(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(limit)
	}
	return data, reason(err)
}

func tooLarge(limit int) error {
	return fmt.Errorf("larger than the limit of %s", humanize.IBytes(uint64(limit)))
}

func reason(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// parse returns nil if the file is not HCL.
func (l *loader) parse(s source) *hclsyntax.Body {
	// One mistake can derail the parser, and what it says after that is noise.
	const maxSyntaxErrors = 5
	data, err := text.DecodeFile(s.data)
	if err == nil && len(s.data) > maxFileSize {
		err = tooLarge(maxFileSize)
	}
	if err != nil {
		l.report(hcl.Range{Filename: s.name}, "%v", err)
		return nil
	}
	tokens, diags := hclsyntax.LexConfig(data, s.name, hcl.InitialPos)
	l.templateSequences[s.name] = findTemplateSequences(tokens)
	if diags = checkNesting(tokens, diags); !l.checkHeredocMarkers(tokens) {
		return nil
	}
	if !diags.HasErrors() {
		var file *hcl.File
		if file, diags = hclsyntax.ParseConfig(data, s.name, hcl.InitialPos); !diags.HasErrors() {
			l.checkPositionalParameters(s.name, data)
			return file.Body.(*hclsyntax.Body)
		}
	}
	for _, d := range diags[:min(len(diags), maxSyntaxErrors)] {
		at := hcl.Range{Filename: s.name}
		if d.Subject != nil {
			at = *d.Subject
		}
		sequence := l.findEnclosingSequence(at)
		switch {
		case sequence == nil || d.Extra == limitExceeded{}:
			l.report(at, "%s", sentence(d.Summary, d.Detail))
			continue
		case sequence.isClosed():
			l.report(at, "%s; %s", sentence(d.Summary, d.Detail), sequence.hint)
		default:
			l.report(sequence.Range, "this template sequence is not closed, or has a # or // that starts a comment; %s", sequence.hint)
		}
		// The errors after a broken template follow from it.
		break
	}
	return nil
}

// sentence words one of HCL's diagnostics as our own messages are.
func sentence(summary, detail string) string {
	if detail == "" {
		return lowerFirst(summary)
	}
	return lowerFirst(summary) + ": " + lowerFirst(strings.TrimSuffix(strings.Join(strings.Fields(detail), " "), "."))
}

func lowerFirst(s string) string {
	if len(s) > 1 && s[0] >= 'A' && s[0] <= 'Z' && (s[1] < 'A' || s[1] > 'Z') {
		return strings.ToLower(s[:1]) + s[1:]
	}
	return s
}

// absolute resolves a path written in the file that at is part of.
func (l *loader) absolute(at hcl.Range, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.files[at.Filename].dir, path)
}
