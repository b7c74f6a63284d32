package tracing

import (
	"regexp"
	"strings"
)

var firstWord = regexp.MustCompile(`(?m)^\s*([a-zA-Z]{2,20})\b`)

// Operation names the span of an SQL statement by its first word, such as INSERT. sqlc puts a comment before that.
func Operation(statement string) string {
	if m := firstWord.FindStringSubmatch(statement); m != nil {
		return strings.ToUpper(m[1])
	}
	return "SQL"
}

// Statement returns the text for a span. It ends before the first of the quotes that begin a text, since a value that was written into it may be a secret.
func Statement(statement, quotes string) string {
	const most = 2000
	if i := strings.IndexAny(statement, quotes); i >= 0 {
		statement = statement[:i] + "..."
	}
	return strings.ToValidUTF8(statement[:min(len(statement), most)], "")
}
