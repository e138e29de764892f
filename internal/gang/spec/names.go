package spec

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// ValidateKey checks the namespace and the name of a cluster. Both become NATS subject tokens.
func ValidateKey(namespace, name string) error {
	var c checker
	c.key(namespace, name)
	return c.err()
}

// ValidateNamespace checks a namespace, which must not be empty.
func ValidateNamespace(namespace string) error {
	var c checker
	c.dnsLabel("namespace", namespace, validation.DNS1123LabelMaxLength)
	return c.err()
}

// ValidateName checks a cluster's name, which must not be empty.
func ValidateName(name string) error {
	var c checker
	c.dnsLabel("name", name, MaxNameLength)
	return c.err()
}

func (c *checker) key(namespace, name string) {
	c.dnsLabel("namespace", namespace, validation.DNS1123LabelMaxLength)
	c.dnsLabel("name", name, MaxNameLength)
}

// dnsLabel reports whether name is valid.
func (c *checker) dnsLabel(path, name string, maxLength int) bool {
	switch {
	case name == "":
		c.missing(path, "")
	case len(name) > maxLength:
		c.add(path, "has %d characters; the limit is %d", len(name), maxLength)
	case len(validation.IsDNS1123Label(name)) > 0:
		c.add(path, "%s must be lower-case letters, digits and '-', with a letter or digit at each end", quote(name))
	default:
		return true
	}
	return false
}

// uniqueName checks a name against those seen so far, and reports whether it is valid.
func (c *checker) uniqueName(path, name string, seen map[string]bool) bool {
	if !c.dnsLabel(path, name, validation.DNS1123LabelMaxLength) {
		return false
	}
	if seen[name] {
		c.add(path, "%s is used twice", quote(name))
	}
	seen[name] = true
	return true
}

// metadata checks the labels and annotations under path.
func (c *checker) metadata(path string, labels, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		field := child(child(path, "labels"), key)
		c.metadataKey(field, key)
		if len(validation.IsValidLabelValue(labels[key])) > 0 {
			c.add(field, "the value %s must be %s", quote(labels[key]), labelRule)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		// Kubernetes ignores case in the prefix of an annotation.
		c.metadataKey(child(child(path, "annotations"), key), strings.ToLower(key))
	}
}

const labelRule = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

func (c *checker) metadataKey(path, key string) {
	switch {
	case strings.HasPrefix(key, podmeta.Prefix):
		c.add(path, "keys under %s are Muster's own; remove it", podmeta.Prefix)
	case len(validation.IsQualifiedName(key)) > 0:
		c.add(path, "the key must be %s, after an optional prefix such as example.com/", labelRule)
	}
}
