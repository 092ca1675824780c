// Package waitfor waits for ports, HTTP endpoints, files, processes and their output, DNS names, drained
// connections, and any client's own health check. In a test, use package waitfortest.
//
// A [Condition] is a plain value that can be reused, and shared between goroutines. [Until] polls a
// condition until it holds, and [Check] polls it once. Neither function counts an unknown state as success:
// a port is closed only when it refuses connections, a path is absent only when the system says so, and a
// half-written line is not matched.
//
// # Patterns
//
// Patterns are in the syntax of package [regexp], with ^ and $ matching at each line. The text is UTF-8, or
// UTF-16 after a byte order mark. CRLF is read as LF, unless the pattern has a \r outside a character
// class. A match may span lines, and is always found if it is no longer than 64 KiB.
//
// A match that reaches the end of an unterminated line counts only once the line continues, or once nothing
// has been added for 250 ms. This keeps "80" from being captured from a half-written "8080". If the pattern
// has no groups and no $, \z, \b or \B, more text cannot change its match, so the match counts at once.
package waitfor
