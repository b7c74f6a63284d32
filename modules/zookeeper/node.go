package zookeeper

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/modules/registry"
)

// Keys of the metadata. The first is Spring Cloud ZooKeeper's, and the second
// is what Spring Cloud's weighted balancer reads.
const (
	statusKey = "instance_status"
	weightKey = "weight"
)

// A node is the content of an instance's node: Curator's ServiceInstance.
type node struct {
	Name       string          `json:"name"`
	ID         string          `json:"id"`
	Address    string          `json:"address"`
	Port       uint16          `json:"port"`
	SSLPort    *uint16         `json:"sslPort"`
	Payload    json.RawMessage `json:"payload"`
	Registered int64           `json:"registrationTimeUTC"`
	Type       string          `json:"serviceType"`
	URISpec    json.RawMessage `json:"uriSpec"`
	Enabled    *bool           `json:"enabled,omitempty"` // older Curators refuse the field
}

// payload is Spring Cloud's ZookeeperInstance.
type payload struct {
	Class    string            `json:"@class"`
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Metadata map[string]string `json:"metadata"`
}

const uriSpec = `{"parts":[{"value":"scheme","variable":true},{"value":"://","variable":false},` +
	`{"value":"address","variable":true},{"value":":","variable":false},{"value":"port","variable":true}]}`

func encode(cfg Config, id, ip string, at registry.Endpoint) ([]byte, error) {
	metadata := at.Metadata(cfg.Metadata)
	metadata[statusKey], metadata[weightKey] = "UP", strconv.FormatFloat(cfg.Weight, 'f', -1, 64)
	spring, err := json.Marshal(payload{"org.springframework.cloud.zookeeper.discovery.ZookeeperInstance", id, cfg.Service, metadata})
	if err != nil {
		return nil, err
	}
	n := node{
		Name: cfg.Service, ID: id, Address: ip, Port: at.Port, Payload: spring,
		Registered: time.Now().UnixMilli(), Type: "DYNAMIC", URISpec: json.RawMessage(uriSpec),
	}
	// With an sslPort, Spring Cloud calls that with https. Its URI still takes port.
	if strings.EqualFold(metadata[registry.SecureKey], "true") {
		n.SSLPort = &at.Port
	}
	return json.Marshal(n)
}

// springReads reports whether Spring Cloud's weighted balancer can use a weight.
func springReads(weight float64) bool { return weight >= 1 && weight == math.Trunc(weight) }

// decode reports false for a node that is no instance, or one that is out of service.
func decode(data []byte) (registry.Instance, bool) {
	var (
		n      node
		spring payload
	)
	if json.Unmarshal(data, &n) != nil {
		return registry.Instance{}, false
	}
	_ = json.Unmarshal(n.Payload, &spring) // without Spring, the payload can be anything
	weight, err := strconv.ParseFloat(spring.Metadata[weightKey], 64)
	if err != nil || !(weight >= 0 && weight <= maxWeight) {
		weight = 1
	}
	if n.Port == 0 && n.SSLPort != nil {
		n.Port = *n.SSLPort
	}
	up := cmp.Or(spring.Metadata[statusKey], "UP") == "UP" && (n.Enabled == nil || *n.Enabled)
	return registry.NewInstance(n.Address, uint64(n.Port), weight, spring.Metadata), up && n.Address != "" && n.Port != 0
}
