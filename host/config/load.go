package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// Options says what a configuration may use, and which of its blocks the command
// needs. A mistake is an error in any block. An unset env(), a missing file() or
// a variable with no value is one only in a needed block; any other block that
// has one is left out.
type Options struct {
	Drivers []adapters.Driver
	// Builtins names the built-in plugins.
	Builtins []string
	// BuiltinSettings names their settings, so that the error for one in the wrong block
	// can name the right block.
	BuiltinSettings []string
	// Vars holds values for variable blocks, as they were given to --var.
	Vars map[string]string
	// Queues, if not empty, names the only queues that are needed, and with Work the
	// only ones that keep their executor.
	Queues []string
	// Work says that jobs will be run, which needs executors, the queues that they
	// and hooks publish to, schedules and the host block. Without it there are no
	// executors, and Host has its defaults.
	Work bool
	// NoSchedules leaves all schedules out.
	NoSchedules bool
	// NeedSchedule, if set, picks schedules that are needed even without Work.
	NeedSchedule func(name string) bool
}

// Load reads a file, or all *.hcl files of a folder. It opens no connection. The
// error is a [*Problems], which is also fs.ErrNotExist if path does not exist.
func Load(path string, options Options) (*Config, error) {
	return LoadAll([]string{path}, options)
}

// LoadAll is [Load] for several files or directories, which form one configuration.
func LoadAll(paths []string, options Options) (*Config, error) {
	sources, err := readSources(paths)
	if err != nil {
		return nil, err
	}
	return load(strings.Join(paths, ", "), sources, options)
}

// Parse is [Load] for a file that is already in memory. Relative paths start at
// the folder of filename.
func Parse(filename string, data []byte, options Options) (*Config, error) {
	return load(filename, []source{{name: filename, data: data}}, options)
}

// ClientOptions describes the backends, queues, schedules and keys to a client.
func (c *Config) ClientOptions() client.Options {
	options := client.Options{Drivers: c.Drivers, Backends: slices.Clone(c.Backends), Keys: c.Keys, Schedules: c.Schedules}
	for _, q := range c.Queues {
		options.Queues = append(options.Queues, q.toStoreQueue())
	}
	return options
}

// loader is one reading of a configuration.
type loader struct {
	options     Options
	files       map[string]file
	budget      budget
	problems    Problems
	reported    map[hcl.Range]int
	suggestions int
	// parents is built when the first unknown name is reported.
	parents parentIndex
	// templateSequences holds those of each file, by its name.
	templateSequences map[string][]templateSequence
	// verbatim is set while one of the verbatimArguments is evaluated.
	verbatim bool

	// definitions holds locals and variables, by "local" or "var" and then by name.
	definitions map[string]map[string]*definition
	defined     []*definition
	// chain is how many of them are being computed.
	chain int

	instances int
	backends  table[Backend]
	executors table[Executor]
	queues    table[Queue]
	schedules table[Schedule]
	signing   table[*job.Keys]
	host      table[Host]
}

type file struct {
	dir     string
	context *hcl.EvalContext
}

func load(path string, sources []source, options Options) (*Config, error) {
	l := &loader{
		options: options, files: map[string]file{}, budget: budget{left: maxValues}, reported: map[hcl.Range]int{},
		definitions: map[string]map[string]*definition{"local": {}, "var": {}}, templateSequences: map[string][]templateSequence{},
	}
	var bodies []*hclsyntax.Body
	for _, s := range sources {
		dir, err := filepath.Abs(filepath.Dir(s.name))
		if err != nil {
			return nil, fileProblem(s.name, err)
		}
		l.files[s.name] = file{dir: dir, context: &hcl.EvalContext{Functions: l.functions(s.name)}}
		bodies = append(bodies, l.parse(s))
	}
	// With a file unread, every name that it declares would seem to be missing.
	if err := l.problems.err(); err != nil {
		return nil, err
	}
	l.declare(bodies)
	if len(l.backends.list) == 0 {
		l.report(hcl.Range{Filename: path}, `no backend is declared; add one, such as backend "main" { url = "sqlite:hostler.db" }`)
	}
	l.checkNames()
	l.checkBackends()
	config := l.selectNeeded()
	if err := l.problems.err(); err != nil {
		return nil, err
	}
	return config, nil
}

// maxPerPlace keeps a mistake under for_each from hiding all others.
const maxPerPlace = 3

func (l *loader) report(at hcl.Range, format string, args ...any) {
	if l.reported[at]++; l.reported[at] <= maxPerPlace || at.Start.Line == 0 {
		l.problems.addf(at, format, args...)
	}
}

// suggestKey gives up after many problems, since each takes a pass over all names.
func suggestKey[T any](l *loader, typed string, known map[string]T) string {
	const maxSuggestions = 100
	if l.suggestions++; l.suggestions > maxSuggestions {
		return ""
	}
	return text.Suggest(typed, slices.Sorted(maps.Keys(known)))
}
