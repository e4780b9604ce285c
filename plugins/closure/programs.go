package closure

import (
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/hostler-dev/hostler/sdk"
)

const (
	// sourceName stands for the script in positions, as in source:3:14.
	sourceName = "source"
	maxSource  = 1 << 20
	// The cache holds at most 16 MiB of source.
	cachedPrograms  = 256
	maxCachedSource = 64 << 10
)

// programs compiles scripts and caches them. A program is only code: each job makes its own globals.
type programs struct {
	cache *lru.Cache[programKey, *starlark.Program]
}

// programKey includes the predeclared names, since they decide how a script's names resolve.
type programKey struct{ source, names string }

func newPrograms() (*programs, error) {
	cache, err := lru.New[programKey, *starlark.Program](cachedPrograms)
	return &programs{cache: cache}, err
}

func (p *programs) compile(source string, predeclared starlark.StringDict) (*starlark.Program, error) {
	key := programKey{source: source, names: strings.Join(predeclared.Keys(), " ")}
	if program, ok := p.cache.Get(key); ok {
		return program, nil
	}
	dialect := &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	_, program, err := starlark.SourceProgramOptions(dialect, sourceName, strings.TrimPrefix(source, "\uFEFF"), predeclared.Has)
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	if program.NumLoads() > 0 {
		_, position := program.Load(0)
		return nil, sdk.Permanent(fmt.Errorf("%s: load is not available; json, math, time and http are there already", position))
	}
	if len(key.source)+len(key.names) <= maxCachedSource {
		p.cache.Add(key, program)
	}
	return program, nil
}
