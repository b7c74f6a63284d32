package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Carry makes in text the changes that lead from before to after, key by key, so
// that text may have any layout. A value that its owner has changed stays.
func Carry(text, before, after string) (string, error) {
	var was, now yaml.Node
	if err := errors.Join(yaml.Unmarshal([]byte(before), &was), yaml.Unmarshal([]byte(after), &now)); err != nil {
		return "", err
	}
	return carry(text, nil, was.Content[0], now.Content[0])
}

func carry(text string, section []string, was, now *yaml.Node) (_ string, err error) {
	for pair := range slices.Chunk(was.Content, 2) {
		key := strings.Join(append(slices.Clip(section), pair[0].Value), ".")
		if kept, _ := lookUp(now, pair[0].Value); kept == nil && Get(text, key) != "" {
			return "", fmt.Errorf("%s has to go", key)
		}
	}
	for pair := range slices.Chunk(now.Content, 2) {
		path, value := append(slices.Clip(section), pair[0].Value), pair[1]
		key := strings.Join(path, ".")
		_, old := lookUp(was, pair[0].Value)
		switch isSection := value.Kind == yaml.MappingNode; {
		case isSection && old != nil:
			text, err = carry(text, path, old, value)
		case isSection:
			var body []byte
			if body, err = yaml.Marshal(value); err == nil {
				text, err = AddSection(text, path, string(body))
			}
		case old == nil && Get(text, key) == "", old != nil && old.Value != value.Value && Get(text, key) == old.Value:
			text, err = Set(text, key, value.Value)
		}
		if err != nil {
			return "", err
		}
	}
	return text, nil
}
