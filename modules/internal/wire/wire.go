// Package wire names what our servers tell callers, in HTTP headers and, in
// lower case, in gRPC trailers.
package wire

const (
	// Closing is "true" from an instance that is about to go.
	Closing = "Lastcall-Closing"
	// SafeToResend is "true" for a call that was not executed.
	SafeToResend = "Lastcall-Safe-To-Resend"
)
