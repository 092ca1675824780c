// Package waitfor waits for ports, files, HTTP endpoints and drained connections.
//
// A [Condition] is a plain value that can be reused and shared. [Until] waits for one, and [Check]
// looks once. Neither takes ignorance for success: a port is closed only when it refuses, a path is
// absent only when the system says so, and a half-written line is not matched.
//
// # Patterns
//
// Patterns are in the syntax of package [regexp], with ^ and $ matching at each line. Text is UTF-8,
// or UTF-16 after a byte order mark. CRLF is read as LF, unless the pattern has a \r outside a class.
// A match may span lines, and is sure to be found if it is no longer than 64 KiB.
//
// A match that touches the end of an unterminated line is held until the line goes on or nothing has
// been added for 250 ms, so that "80" is not captured from a half-written "8080". A pattern with no
// groups and no $, \z, \b or \B cannot be altered by more text, and is not held.
package waitfor
