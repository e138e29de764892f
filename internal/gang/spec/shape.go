package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// CheckShape compares decoded JSON with the Go type T. It returns an *InvalidError that names each
// unknown, wrongly cased or wrongly typed field, and it removes those fields from tree.
func CheckShape[T any](tree map[string]any) error {
	var c checker
	c.shape("", tree, reflect.TypeFor[T]())
	return c.err()
}

// shape returns value without the parts that do not fit t, so that the rest can still be checked.
func (c *checker) shape(path string, value any, t reflect.Type) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if problem := misfit(value, t); problem != "" {
		c.add(path, "%s", problem)
		c.explain(path)
		return nil
	}
	if decodesItself(t) {
		return value
	}
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = c.shape(item(path, i), v[i], t.Elem())
		}
	case map[string]any:
		if t.Kind() == reflect.Struct {
			c.object(path, v, t)
			break
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = c.shape(child(path, key), v[key], t.Elem())
		}
	}
	return value
}

func (c *checker) object(path string, object map[string]any, t reflect.Type) {
	fields := jsonFields(t)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch fieldType, known := fields[key]; {
		case !known:
			delete(object, key)
			c.unknown(path, key, fields)
		case object[key] != nil: // As in Kubernetes, a null field is unset.
			object[key] = c.shape(child(path, key), object[key], fieldType)
		}
	}
}

// unknown reports a field, with the one that was probably meant: a similar name, or the same name
// one level down, which is what a slip in YAML's indentation gives.
func (c *checker) unknown(path, key string, fields map[string]reflect.Type) {
	if c.full() {
		c.found.Omitted++
		return
	}
	names := slices.Sorted(maps.Keys(fields))
	if meant := closest(key, names); meant != "" {
		c.add(child(path, key), "unknown field; did you mean %q?", meant)
		c.explain(child(path, meant))
		return
	}
	for _, name := range names {
		if _, below := jsonFields(fields[name])[key]; below {
			c.add(child(path, key), "unknown field; did you mean to put it under %q?", name)
			c.explain(child(child(path, name), key))
			return
		}
	}
	const fewEnoughToList = 8
	if len(names) <= fewEnoughToList {
		c.add(child(path, key), "unknown field; the fields here are %s", strings.Join(names, ", "))
		return
	}
	c.add(child(path, key), "unknown field")
}

// jsonFields returns the fields of a struct, or of the struct that t points to or lists.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := make(map[string]reflect.Type, t.NumField())
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// misfit says why value cannot be a t, without looking at its members. It does not repeat a value
// of the wrong type, which may be a secret.
func misfit(value any, t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return quantityMisfit(value)
	case t == reflect.TypeFor[intstr.IntOrString]() && describe(value) != aString:
		return misfit(value, reflect.TypeFor[int32]())
	case decodesItself(t):
		data, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(data, reflect.New(t).Interface())
		}
		if err != nil {
			return fmt.Sprintf("%.200s", err)
		}
		return ""
	}

	var want string
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		want = aMap
	case reflect.Slice:
		want = aList
	case reflect.String:
		want = aString
	case reflect.Bool:
		want = aBoolean
	default:
		want = aNumber
	}
	switch got := describe(value); {
	case want == aString && (got == aNumber || got == aBoolean):
		return "must be a string, not " + got + "; put it in quotes"
	case got != want:
		return "must be " + want + ", not " + got
	}
	if number, ok := value.(float64); ok && reflect.Zero(t).CanInt() {
		const exactBits = 53 // A Struct holds numbers as float64.
		bound := math.Ldexp(1, min(t.Bits()-1, exactBits))
		if number != math.Trunc(number) {
			return fmt.Sprintf("must be a whole number, not %v", number)
		}
		if number < -bound || number >= bound {
			return fmt.Sprintf("%v is out of range", number)
		}
	}
	return ""
}

// hugeExponent matches quantities such as 1e-999999999, which ParseQuantity spends minutes on.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

// ParseQuantity is Kubernetes' own, but quick on any input, and it insists on a digit.
func ParseQuantity(written string) (resource.Quantity, error) {
	const maxLength = 64
	if len(written) > maxLength || hugeExponent.MatchString(written) || !strings.ContainsAny(written, "0123456789") {
		return resource.Quantity{}, resource.ErrFormatWrong
	}
	return resource.ParseQuantity(written)
}

func quantityMisfit(value any) string {
	const examples = "such as 500m, 2 or 4Gi"
	if got := describe(value); got != aString && got != aNumber {
		return "must be a quantity " + examples + ", not " + got
	}
	written := strings.TrimSpace(fmt.Sprint(value))
	if quantity, err := ParseQuantity(written); err == nil && quantity.Sign() < 0 {
		return "must not be negative"
	} else if err == nil {
		return ""
	}
	return quote(written) + " is not a quantity " + examples
}

const (
	aMap     = "a map"
	aList    = "a list"
	aString  = "a string"
	aNumber  = "a number"
	aBoolean = "a boolean"
)

func describe(value any) string {
	switch value.(type) {
	case map[string]any:
		return aMap
	case []any:
		return aList
	case string:
		return aString
	case float64:
		return aNumber
	case bool:
		return aBoolean
	default:
		return "empty"
	}
}
