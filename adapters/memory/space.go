package memory

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/hostler-dev/hostler/adapters/internal/table"
	"github.com/hostler-dev/hostler/adapters/internal/watch"
)

// space is everything stored under one name.
type space struct {
	name   string
	users  int
	stores map[string]*store
}

var (
	// spacesMu guards spaces and the fields of every space.
	spacesMu sync.Mutex
	spaces   = map[string]*space{}
)

func parseName(url string) (string, error) {
	_, name, _ := strings.Cut(url, ":")
	if strings.Contains(name, "?") {
		return "", errors.New("url takes no parameters: write memory: or memory:NAME")
	}
	return strings.TrimPrefix(name, "//"), nil
}

func join(name string) *space {
	spacesMu.Lock()
	defer spacesMu.Unlock()
	s := spaces[name]
	if s == nil {
		s = &space{name: name, stores: map[string]*store{}}
		if name != "" {
			spaces[name] = s
		}
	}
	s.users++
	return s
}

func (s *space) leave() {
	spacesMu.Lock()
	defer spacesMu.Unlock()
	if s.users--; s.users == 0 {
		delete(spaces, s.name)
		clear(s.stores)
	}
}

func (s *space) store(name string) *store {
	spacesMu.Lock()
	defer spacesMu.Unlock()
	if s.stores[name] == nil {
		s.stores[name] = &store{table: table.New()}
	}
	return s.stores[name]
}

// store is one queue, or the state.
type store struct {
	mu    sync.Mutex
	table *table.Table
	// watchers has all its callbacks under the empty name.
	watchers watch.Set
}

func (s *store) run(f func(*table.Table) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes, err := s.table.Run(f)
	if changes.Wake {
		s.watchers.Wake("")
	}
	return err
}

func (s *store) Watch(ctx context.Context, wake func()) {
	defer s.watchers.Add("", wake)()
	<-ctx.Done()
}
