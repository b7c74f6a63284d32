// Package sqlite links the pure-Go driver modernc.org/sqlite for sql.driver: sqlite.
//
// The DSN is a path or a file: URI, with the driver's options after a question mark:
//
//	file:orders.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_txlock=immediate
package sqlite

import _ "modernc.org/sqlite" // registers itself with database/sql, where sqldb finds it
