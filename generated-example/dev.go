//go:build lastcall_dev

package main

// "scaffold dev" sets the build tag, and runs the service on SQLite if its own database is not installed.
import _ "github.com/lastcall/lastcall/modules/sqldb/sqlite"
