package dubbo

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/modules/internal/directory"
)

// Config is the "dubbo" section of the settings.
type Config struct {
	// Register false is for an app that only calls providers.
	Register bool `yaml:"register"`
	// RegisterMode is all, interface or instance, as Dubbo's register-mode. The last is by application.
	RegisterMode string `yaml:"register_mode"`
	// Application is the name to be listed under. The default is the registry's service and "-dubbo".
	Application string `yaml:"application"`
	// Version, Group and Weight hold for each service that has none of its own.
	Version string `yaml:"version"`
	Group   string `yaml:"group"`
	Weight  int    `yaml:"weight"`
	// Services are by their names in the proto, such as shop.v1.Stock.
	Services map[string]ServiceConfig `yaml:"services"`
	// AdvertisePort, unless 0, replaces the port that the gRPC server listens on.
	AdvertisePort uint16 `yaml:"advertise_port"`
	// StopTimeout limits the withdrawal of all entries.
	StopTimeout time.Duration `yaml:"stop_timeout"`
}

// A ServiceConfig is what one gRPC service has of its own.
type ServiceConfig struct {
	// Interface replaces the Java interface that follows from the proto.
	Interface string  `yaml:"interface"`
	Version   *string `yaml:"version"`
	Group     *string `yaml:"group"`
	Weight    *int    `yaml:"weight"`
	// Hidden leaves it unannounced.
	Hidden bool `yaml:"hidden"`
}

const (
	byBoth        = "all"
	byInterface   = "interface"
	byApplication = "instance"
	defaultWeight = 100 // Dubbo's
)

func defaults() Config {
	return Config{Register: true, RegisterMode: byBoth, Weight: defaultWeight, StopTimeout: 3 * time.Second}
}

var (
	// validWord admits what can stand in a URL's parameter, a node's path and a name in Nacos alike.
	validWord      = regexp.MustCompile(`^(\w[\w.-]*)?$`)
	validInterface = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*(\.[\pL_$][\pL\pN_$]*)*$`)
)

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case !slices.Contains([]string{byBoth, byInterface, byApplication}, c.RegisterMode):
		return fmt.Errorf("register_mode is %q; want all, interface or instance", c.RegisterMode)
	case !validWord.MatchString(c.Application):
		return fmt.Errorf("application is %q; use letters, digits, '.', '_' and '-'", c.Application)
	case c.StopTimeout <= 0:
		return errors.New("stop_timeout must be more than 0")
	}
	return nil
}

func checkKey(key directory.Key) error {
	if !validInterface.MatchString(key.Interface) || !validWord.MatchString(key.Version) || !validWord.MatchString(key.Group) {
		return fmt.Errorf("%q is not of the form [GROUP/]JAVA.INTERFACE[:VERSION], with letters, digits, '.', '_' and '-' in the group and the version", key)
	}
	return nil
}

func parseKey(text string) (key directory.Key, _ error) {
	if group, rest, has := strings.Cut(text, "/"); has {
		key.Group, text = group, rest
	}
	key.Interface, key.Version, _ = strings.Cut(text, ":")
	return key, checkKey(key)
}
