package store

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/hostler-dev/hostler/adapters"
)

// Cache lets stores share the backends and queues whose options are equal, so that
// connections, and the jobs of a memory backend, outlive a reload. The zero value is empty.
type Cache struct {
	mu      sync.Mutex
	entries map[any]*entry
}

// backendKey leaves options.State nil, since an adapter's type need not be comparable.
type backendKey struct {
	options  adapters.Options
	stateKey any
}

type queueKey struct {
	backend backendKey
	options adapters.QueueOptions
}

// entry is a reference-counted adapter.
type entry struct {
	cache          *Cache
	key, adapter   any
	referenceCount int
}

// references lists the entries that one store uses, in the order of acquisition.
type references struct {
	cache   *Cache
	entries []*entry
}

// acquire returns the cached adapter for key, or else the one that open returns.
func (r *references) acquire[T any](key any, open func() (T, error)) (T, error) {
	cache := r.cache
	if cache == nil {
		cache = &Cache{}
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.entries[key] == nil {
		adapter, err := open()
		if err != nil {
			return adapter, err
		}
		if cache.entries == nil {
			cache.entries = map[any]*entry{}
		}
		cache.entries[key] = &entry{cache: cache, key: key, adapter: adapter}
	}
	e := cache.entries[key]
	e.referenceCount++
	r.entries = append(r.entries, e)
	return e.adapter.(T), nil
}

func (r *references) releaseAll() error {
	var errs []error
	for _, e := range slices.Backward(r.entries) {
		if closer, ok := e.adapter.(io.Closer); e.release() && ok {
			errs = append(errs, closer.Close())
		}
	}
	r.entries = nil
	return errors.Join(errs...)
}

// release reports whether it dropped the last reference.
func (e *entry) release() bool {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	if e.referenceCount--; e.referenceCount == 0 {
		delete(e.cache.entries, e.key)
	}
	return e.referenceCount == 0
}
