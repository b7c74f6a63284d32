package generate

import (
	"cmp"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/edit"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/internal/usage"
)

const (
	// DrillFile is where a service keeps the load of its drill.
	DrillFile = "drill.yaml"
	// ExampleName is the name of the pieces that a service gets as examples.
	ExampleName = "example"
)

// An Addition is code of the service's own: the sample, an example, or a piece of the user's.
type Addition struct {
	Files           change.Files
	Option          edit.Option // puts it into the app
	Settings, Drill string      // fragments of those files; each may be empty
}

// sample returns the code that the service begins with.
func (v view) sample() (additions []Addition, err error) {
	switch v.Sample {
	case Orders:
		a, err := v.addition("orders", ".", edit.Option{Package: path.Join(v.Module, "internal/orders"), Name: "Module", Variable: true})
		m := catalog.All.Named("migrate")
		migrations, migrationsErr := Piece(v.Record, m, "orders")
		maps.DeleteFunc(migrations.Files, func(name, _ string) bool { return a.Files[name] != "" }) // the sample has its own
		return []Addition{migrations, a}, cmp.Or(err, migrationsErr)
	case Examples:
		for _, m := range v.Modules().Where(func(m *catalog.Module) bool { return m.Example != "" }) {
			a, err := Piece(v.Record, m, ExampleName)
			if err != nil {
				return nil, err
			}
			additions = append(additions, a)
		}
	}
	return additions, nil
}

func (v view) addition(dir, into string, option edit.Option) (Addition, error) {
	files, filesErr := v.renderDir(path.Join(dir, "files"), into)
	own, settingsErr := v.renderIfAny(path.Join(dir, "settings.yaml"))
	drill, drillErr := v.renderIfAny(path.Join(dir, DrillFile))
	return Addition{files, option, own, drill}, cmp.Or(filesErr, settingsErr, drillErr)
}

// Piece returns a module's example under a name that has passed [CheckPieceName].
// Its files include the package's doc.go.
func Piece(r Record, m *catalog.Module, name string) (Addition, error) {
	v, dir := view{Record: r, Of: m.Plain(), Piece: name}, PieceDir(cmp.Or(m.Home, name))
	a, err := v.addition(path.Join("modules", m.Name, "example"), dir, edit.Option{Package: path.Join(r.Module, dir), Name: m.Example, Variable: true})
	if err != nil {
		return a, err
	}
	if m.Home != "" { // it has its own comment, and the piece is its first file
		a.Files[path.Join(dir, MigrationFile("00001", name))], err = Migration(r, name)
		return a, err
	}
	a.Files[path.Join(dir, "doc.go")], err = v.render("doc.go")
	return a, err
}

// MigrationFile returns the name of a migration's file.
func MigrationFile(number, name string) string { return number + "_" + strings.ToLower(name) + ".sql" }

// Migration returns the text that a migration begins with.
func Migration(r Record, name string) (string, error) {
	return view{Record: r, Piece: name}.render("modules/migrate/migration.sql")
}

// PieceDir returns the directory of the pieces with a name.
func PieceDir(name string) string { return path.Join("internal", packageOf(name)) }

func packageOf(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name))
}

var validPiece = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,62}$`)

// CheckPieceName admits what can name a package, a route, a topic and a section of the settings alike.
func CheckPieceName(name string) error {
	pkg := packageOf(name)
	switch {
	case !validPiece.MatchString(name):
		return usage.Errorf("%q cannot be the name; use up to 63 letters, digits, '_' and '-', and begin with a letter", name)
	case token.IsKeyword(pkg) || slices.Contains([]string{"main", "init", "documentation", "internal", "vendor", "testdata", "null", "true", "false"}, pkg):
		return usage.Errorf("%q cannot be the name, since Go or YAML reserves it; choose another", name)
	}
	return nil
}

// AddToDrill returns the text of a drill file with an addition's lines. An empty text gets the file's opening too.
func AddToDrill(text string, r Record, a Addition) (_ string, err error) {
	if text == "" {
		if text, err = (view{Record: r}).render(DrillFile); err != nil {
			return "", err
		}
	}
	return settings.Graft(text, a.Drill)
}
