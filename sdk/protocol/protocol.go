// Package protocol is the wire between a host and a plugin process: the gRPC
// service, the go-plugin handshake, and the clock that both sides read. Plugin
// authors in Go use package sdk instead.
package protocol

// The go-plugin handshake.
const (
	Version     = 1
	CookieKey   = "HOSTLER_PLUGIN"
	CookieValue = "executor"
	// PluginName is the key of the executor in go-plugin's plugin set.
	PluginName = "executor"
)

// The limits of what crosses the wire.
const (
	// MaxMessage bounds a message in either direction.
	MaxMessage = 64 << 20
	// MaxFollowUps and MaxFollowUpBytes bound one result's follow-up jobs.
	MaxFollowUps     = 10_000
	MaxFollowUpBytes = 32 << 20
)
