// Package procmem overwrites the environment and arguments that this process was
// started with, which Linux shows to other processes in /proc.
package procmem
