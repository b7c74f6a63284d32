package nacos

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

// SettingsConfig is the section nacos.config. Its data ids are those of Spring Cloud Alibaba:
// NAME, NAME.EXTENSION, and NAME-PROFILE.EXTENSION for each profile, each over the one before.
type SettingsConfig struct {
	Enabled bool `yaml:"enabled"`
	// Optional lets the service start without Nacos, or without its documents.
	Optional bool `yaml:"optional"`
	// Name begins the data ids. The default is nacos.service.
	Name string `yaml:"name"`
	// Extension is yaml, yml, json or properties.
	Extension string `yaml:"extension"`
	Group     string `yaml:"group"`
	// Namespace is a namespace's ID. The default is nacos.namespace.
	Namespace string `yaml:"namespace"`
	// Shared are documents of several services, under this one's own. Each is a data id, as in
	// spring.config.import: "db.yaml", "db.yaml?group=SHARED" or "optional:db.yaml".
	Shared []string `yaml:"shared"`
}

var (
	validID    = regexp.MustCompile(`^[\pL\pN_.:-]+$`) // as Nacos has it
	extensions = []string{"yaml", "yml", "json", "properties"}
)

func (c Config) validateSettings() error {
	if !c.Settings.Enabled {
		return nil
	}
	if !slices.Contains(extensions, c.Settings.Extension) {
		return fmt.Errorf("config.extension is %q; want one of %s", c.Settings.Extension, strings.Join(extensions, ", "))
	}
	if cmp.Or(c.Settings.Name, c.Service) == "" {
		return errors.New("config.name is not set; set it, or nacos.service, to what the data ids begin with")
	}
	_, err := c.documents(nil)
	return err
}

// A document is one that the service reads.
type document struct {
	naming.Document
	profile          string
	shared, optional bool
	properties       bool // or else it is YAML, which JSON is too
}

// documentNamespace gives "" for the public one. Nacos 2 keeps its documents there, and Nacos 3 takes either.
func documentNamespace(id string) string {
	if id == constant.DEFAULT_NAMESPACE_ID {
		return ""
	}
	return id
}

// documents lists them, the weakest first.
func (c Config) documents(profiles []string) (all []document, _ error) {
	s := c.Settings
	namespace := documentNamespace(cmp.Or(s.Namespace, c.Namespace))
	add := func(id, group string, d document) {
		d.Document = naming.Document{Namespace: namespace, Group: cmp.Or(group, s.Group), DataID: id}
		extension := strings.TrimPrefix(path.Ext(id), ".")
		d.properties = extension == "properties" || s.Extension == "properties" && !slices.Contains(extensions, extension)
		all = append(all, d)
	}
	for _, item := range s.Shared {
		item, optional := strings.CutPrefix(item, "optional:")
		id, query, _ := strings.Cut(strings.TrimPrefix(item, "nacos:"), "?")
		options, err := url.ParseQuery(query)
		if group := options.Get("group"); err == nil && (len(options) == 0 || len(options) == 1 && group != "") {
			add(id, group, document{shared: true, optional: optional})
			continue
		}
		return nil, fmt.Errorf("config.shared has %q; want DATA_ID or DATA_ID?group=GROUP", item)
	}
	name := cmp.Or(s.Name, c.Service)
	add(name, "", document{})
	add(name+"."+s.Extension, "", document{})
	for _, profile := range profiles {
		add(name+"-"+profile+"."+s.Extension, "", document{profile: profile})
	}
	for _, d := range all {
		if !validID.MatchString(d.DataID) || !validID.MatchString(d.Group) {
			return nil, fmt.Errorf("config: Nacos cannot have the data id %q in the group %q; use letters, digits, '_', '-', '.' and ':'", d.DataID, d.Group)
		}
	}
	return all, nil
}

// lack reports the documents that have to exist and do not: each shared one, and one of the service's own.
func lack(documents []document) error {
	var own []document
	var errs []error
	missing := func(what string, d document) {
		errs = append(errs, fmt.Errorf("there is no %s in the group %s of the Nacos namespace %s", what, d.Group, cmp.Or(d.Namespace, constant.DEFAULT_NAMESPACE_ID)))
	}
	for _, d := range documents {
		if !d.shared {
			own = append(own, d)
		} else if !d.Found && !d.optional {
			missing(d.DataID, d)
		}
	}
	if !slices.ContainsFunc(own, func(d document) bool { return d.Found }) {
		missing(own[1].DataID, own[1])
	}
	return errors.Join(errs...)
}

// settingsOf returns those of the documents that exist.
func settingsOf(documents []document) (all []config.Document, err error) {
	for _, d := range documents {
		if !d.Found {
			continue
		}
		c := config.Document{Name: "nacos:" + d.DataID, Profile: d.profile, Shared: d.shared}
		if !d.properties {
			c.YAML = []byte(d.Text)
		} else if c.Values, err = parseProperties(d.Text); err != nil {
			return nil, fmt.Errorf("settings in %s: %w", c.Name, err)
		}
		all = append(all, c)
	}
	return all, nil
}

var listItem = regexp.MustCompile(`^(.+)\[(\d{1,6})\]$`)

// parseProperties turns Spring's a[0]=x and a[1]=y into a=x,y.
func parseProperties(text string) (map[string]string, error) {
	parsed, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return nil, err
	}
	values, lists := map[string]string{}, map[string]map[int]string{}
	for key, value := range parsed.Map() {
		m := listItem.FindStringSubmatch(key)
		if m == nil {
			values[key] = value
			continue
		}
		if strings.Contains(value, ",") {
			return nil, fmt.Errorf("%s holds a comma, which an item of a list can only in YAML", key)
		}
		if lists[m[1]] == nil {
			lists[m[1]] = map[int]string{}
		}
		index, _ := strconv.Atoi(m[2]) // the pattern admits only numbers
		lists[m[1]][index] = value
	}
	for key, items := range lists {
		if _, twice := values[key]; twice {
			return nil, fmt.Errorf("%s is given twice, whole and by its items; keep one", key)
		}
		for _, index := range slices.Sorted(maps.Keys(items)) {
			values[key] += items[index] + ","
		}
	}
	return values, nil
}
