# Patterns that PCRE2 takes, and RE2 does not.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: patterns}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
  variables:
  - {name: long, expression: "lists.range(1024).map(i, 'é').join()"}
  - {name: host, expression: "lists.range(127).map(i, 'ab.').join()"}
  - {name: computed, expression: "r'^\\h\\N{1,1024}\\Z'"}
  validations:
  - expression: >-
      ['a', 'a\n', 'a\n\n', 'ab'].map(s, s.matches(r'^(a\Z)|^c')) == [true, true, false, false]
  - expression: >-
      'a \t\u00a0b,\u3000c\nd'.findAll(r'[\h,]+') == [' \t\u00a0', ',\u3000'] && 'a\n b'.find(r'\H+') == 'a\n'
  - expression: >-
      'a\rb\nc'.findAll(r'\N+') == ['a\rb', 'c'] && 'a\rb\u2028c'.findAll(r'\V+') == ['a', 'b', 'c']
  - expression: >-
      '\x1b[0m§'.matches(r'^\e\[0m\§$')
  - expression: >-
      ['', variables.long, variables.long + 'é'].map(s, s.matches('^.{1,1024}$')) == [false, true, false]
  - expression: >-
      [variables.long.find('é{1001}'), variables.long.find(r'\x{e9}{1001,}'), variables.long.find('é{1025,}'),
       variables.long.find('[^a]{1001,2000}?')].map(s, size(s)) == [1001, 1024, 0, 1001]
  - expression: >-
      [variables.host, variables.host + 'a.'].map(s, s.matches(r'^([a-z]{1,63}\.){1,127}$')) == [true, false]
  - expression: >-
      [variables.long + '\n', variables.long + 'é'].map(s, (' ' + s).matches(variables.computed)) == [true, false]
  - expression: >-
      'a\r\nb\u2028c'.findAll(r'\R') == ['\r\n', '\u2028'] && 'a=1 b=2'.findAll(r'\w=\K\d') == ['1', '2']
  - expression: >-
      'aab a'.findAll(r'\Ga') == ['a', 'a'] && 'e\u0301x'.findAll(r'\X') == ['e\u0301', 'x'] && 'a\n'.find(r'a\Z') == 'a'
  - expression: >-
      '\x01\x01\x01\x08'.matches(r'^\cA\o{1}\x1[\b]$') && 'a ]'.findAll(r'[\H]') == ['a', ']'] && '^'.matches(r'[\Q^\E]')
  - expression: >-
      'aβ1'.findAll(r'\p{L&}') == ['a', 'β'] && 'aβ'.find(r'\p{greek}') == 'β'
  - expression: >-
      'AB'.matches('(?ix) a b') && 'aaa'.find('a{2}+') == 'aa' && variables.long.matches('^.{1,65535}$')
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: patterns}
spec:
  cases:
  - name: each keeps its meaning
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
    expect: {allowed: true}
