package web

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const (
	// maxConnections bounds the memory that connections take.
	maxConnections = 4096
	// evictionGrace is how long a connection is safe from eviction after it opens or
	// changes state, so that a flood of newer ones leaves it time to be served.
	evictionGrace = 50 * time.Millisecond
)

// computeConnectionLimit leaves three quarters of the process's descriptors to workers and backends.
func computeConnectionLimit() int {
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return maxConnections
	}
	return int(min(max(descriptors.Cur/4, 4), maxConnections))
}

// connectionClass groups connections for eviction.
type connectionClass int

const (
	anonymousIdle       connectionClass = iota // is new, or its last request had no valid token
	anonymousActive                            // serves a request that has no valid token
	authenticatedIdle                          // its last request had one
	authenticatedActive                        // is never evicted
	classCount
)

type connection struct {
	conn  net.Conn
	class connectionClass
	since time.Time
	// element is the connection's entry in the list of its class, and nil once it is removed.
	element *list.Element
}

// connectionLimiter bounds a server's open connections without ever refusing a new one.
// At the limit it closes the oldest connection of the largest evictable class, so a flood
// of any one kind displaces mostly itself. Authenticated requests in progress may hold
// three quarters of the limit, which leaves the rest for health checks.
type connectionLimiter struct {
	limit int

	mu          sync.Mutex
	connections map[net.Conn]*connection
	// classes holds each class's connections, oldest first.
	classes [classCount]list.List
}

func newConnectionLimiter(limit int) *connectionLimiter {
	return &connectionLimiter{limit: limit, connections: map[net.Conn]*connection{}}
}

type connectionKey struct{}

// admit is an [http.Server.ConnContext], which delays the next accept until conn has room.
func (l *connectionLimiter) admit(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{conn: conn}
	for {
		evicted, delay := l.tryAdmit(c)
		if secured, ok := evicted.(*tls.Conn); ok {
			evicted = secured.NetConn() // closing the TLS layer writes, and could block
		}
		if evicted != nil {
			_ = evicted.Close() // it may have closed meanwhile
		}
		if delay == 0 {
			return context.WithValue(ctx, connectionKey{}, c)
		}
		time.Sleep(delay)
	}
}

// tryAdmit adds c, and returns the connection to close for it, if any. If delay is not
// 0 it has done nothing, and is to be called again after that time.
func (l *connectionLimiter) tryAdmit(c *connection) (evicted net.Conn, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.connections) >= l.limit {
		largest := anonymousIdle
		for class := range authenticatedActive {
			if l.classes[class].Len() > l.classes[largest].Len() {
				largest = class
			}
		}
		oldest := l.classes[largest].Front().Value.(*connection)
		if age := time.Since(oldest.since); age < evictionGrace {
			return nil, evictionGrace - age
		}
		l.remove(oldest)
		evicted = oldest.conn
	}
	l.connections[c.conn] = c
	l.setClass(c, anonymousIdle)
	return evicted, 0
}

func (l *connectionLimiter) setClass(c *connection, class connectionClass) {
	if c.element != nil {
		l.classes[c.class].Remove(c.element)
	}
	c.class, c.since, c.element = class, time.Now(), l.classes[class].PushBack(c)
}

func (l *connectionLimiter) remove(c *connection) {
	l.classes[c.class].Remove(c.element)
	c.element = nil
	delete(l.connections, c.conn)
}

// trackState is an [http.Server.ConnState].
func (l *connectionLimiter) trackState(conn net.Conn, state http.ConnState) {
	if state == http.StateNew || state == http.StateActive {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := l.connections[conn]; {
	case c == nil: // evicted
	case state != http.StateIdle:
		l.remove(c)
	case c.class == authenticatedActive:
		l.setClass(c, authenticatedIdle)
	default:
		l.setClass(c, anonymousIdle)
	}
}

// beginRequest reports whether c may serve a request. It may not if it was evicted, or
// if the request is authenticated and too many of those are in progress.
func (l *connectionLimiter) beginRequest(c *connection, hasToken bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case c.element == nil:
		return false
	case !hasToken:
		l.setClass(c, anonymousActive)
	case l.classes[authenticatedActive].Len() >= l.limit*3/4:
		return false
	default:
		l.setClass(c, authenticatedActive)
	}
	return true
}

// wrap returns a handler that classifies each request's connection before h serves it.
func (l *connectionLimiter) wrap(h *Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.beginRequest(r.Context().Value(connectionKey{}).(*connection), h.hasValidToken(r)) {
			h.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		c := &call{handler: h, w: w, r: r, ctx: r.Context()}
		c.fail(c.rejectAsBusy())
	})
}

func (h *Handler) hasValidToken(r *http.Request) bool {
	s := h.acquire()
	if s == nil {
		return false
	}
	defer s.requests.Done()
	return s.tokens.roleOf(r.Header.Get("Authorization")) != anyone
}
