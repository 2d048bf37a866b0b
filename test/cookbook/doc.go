// Package cookbook runs each recipe of configs/cookbook and keeps docs/cookbook.md in step with them.
// It also checks the manual's links and its fragments of configuration; internal/config checks the whole ones.
package cookbook
