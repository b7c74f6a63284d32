// Package faults tests a service, as a process, against real servers that are
// down, frozen or restarted: at its start, while it serves, and during its stop.
package faults
