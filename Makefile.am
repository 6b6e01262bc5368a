WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src $(DEPS_CFLAGS) $(DLOPENED_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes $(SPEED_CFLAGS) $(HARDEN_CFLAGS)
AM_CXXFLAGS = $(RE2_CFLAGS) -std=c++17 -pthread $(WARNINGS) -Wmissing-declarations $(SPEED_CFLAGS) $(HARDEN_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed $(HARDEN_LDFLAGS)
ARFLAGS = cr
LDADD = libgrapnel.a $(DEPS_LIBS) -lm

bin_PROGRAMS = grapnel
grapnel_SOURCES = \
	src/cli/audit.c \
	src/cli/call_case.c \
	src/cli/certs.c \
	src/cli/cgi.c \
	src/cli/check.c \
	src/cli/commands.c \
	src/cli/completion.c \
	src/cli/completion_fish.c \
	src/cli/completion_values.c \
	src/cli/completion_zsh.c \
	src/cli/conversion_case.c \
	src/cli/diff.c \
	src/cli/document_schema.c \
	src/cli/eval.c \
	src/cli/excerpt.c \
	src/cli/expect.c \
	src/cli/flags.c \
	src/cli/gator_suite.c \
	src/cli/help.c \
	src/cli/init.c \
	src/cli/inputs.c \
	src/cli/junit.c \
	src/cli/junit_report.c \
	src/cli/kyverno_inputs.c \
	src/cli/kyverno_results.c \
	src/cli/kyverno_test.c \
	src/cli/main.c \
	src/cli/manifests.c \
	src/cli/manual.c \
	src/cli/outcomes.c \
	src/cli/output.c \
	src/cli/patch.c \
	src/cli/policy_report.c \
	src/cli/prepare.c \
	src/cli/reconcile.c \
	src/cli/report.c \
	src/cli/review.c \
	src/cli/sarif.c \
	src/cli/schemas.c \
	src/cli/serve.c \
	src/cli/shared_flags.c \
	src/cli/sweep.c \
	src/cli/table.c \
	src/cli/test.c \
	src/cli/test_files.c \
	src/cli/tested_policy.c \
	src/cli/traits.c \
	src/cli/try.c \
	src/cli/uninstall.c \
	src/cli/verdicts.c

noinst_LIBRARIES = libgrapnel.a
libgrapnel_a_SOURCES = \
	src/api/admission.c \
	src/api/apiserver/creation.c \
	src/api/apiserver/decode.c \
	src/api/apiserver/defaults.c \
	src/api/apiserver/fill.c \
	src/api/apiserver/placeholders.c \
	src/api/apiserver/plugins.c \
	src/api/apiserver/pod_defaults.c \
	src/api/apiserver/service.c \
	src/api/apiserver/tolerations.c \
	src/api/apiserver/update.c \
	src/api/audit/audit.c \
	src/api/audit/gaps.c \
	src/api/audit/scope.c \
	src/api/audit/steps.c \
	src/api/audit/wildcards.c \
	src/api/callers.c \
	src/api/checks.c \
	src/api/coverage.c \
	src/api/exchange.c \
	src/api/outcomes.c \
	src/api/protocols/admission_review.c \
	src/api/protocols/calls.c \
	src/api/protocols/cluster_api.c \
	src/api/protocols/conversion_review.c \
	src/api/protocols/held_children.c \
	src/api/protocols/metacontroller.c \
	src/api/protocols/probes.c \
	src/api/protocols/webhooks.c \
	src/api/query.c \
	src/api/reconcile.c \
	src/api/router.c \
	src/api/routes.c \
	src/api/simulated_effects.c \
	src/api/simulated_matches.c \
	src/api/simulated_pods.c \
	src/api/simulated_webhooks.c \
	src/api/simulation.c \
	src/api/status.c \
	src/api/transition.c \
	src/api/users.c \
	src/base/bounds.c \
	src/base/buf.c \
	src/base/cache.c \
	src/base/clock.c \
	src/base/cpu_count.c \
	src/base/duration.c \
	src/base/encoding.c \
	src/base/error.c \
	src/base/file.c \
	src/base/hash.c \
	src/base/library.c \
	src/base/log.c \
	src/base/map.c \
	src/base/memory.c \
	src/base/metrics.c \
	src/base/pool.c \
	src/base/process.c \
	src/base/reclaim.c \
	src/base/recycle.c \
	src/base/suggest.c \
	src/base/text.c \
	src/base/thread.c \
	src/base/timestamp.c \
	src/capi/cluster.c \
	src/capi/conditions.c \
	src/capi/runtime_hooks.c \
	src/capi/save.c \
	src/capi/template.c \
	src/capi/workload.c \
	src/cel/check/calls.c \
	src/cel/check/check.c \
	src/cel/check/comparisons.c \
	src/cel/check/fields.c \
	src/cel/check/inferred.c \
	src/cel/check/results.c \
	src/cel/check/wording.c \
	src/cel/eval/compare.c \
	src/cel/eval/eval.c \
	src/cel/eval/index.c \
	src/cel/eval/json.c \
	src/cel/eval/miss.c \
	src/cel/eval/run.c \
	src/cel/eval/template.c \
	src/cel/eval/text.c \
	src/cel/eval/value.c \
	src/cel/lib/arithmetic.c \
	src/cel/lib/backtracker.c \
	src/cel/lib/convert.c \
	src/cel/lib/format.c \
	src/cel/lib/images.c \
	src/cel/lib/kyverno.c \
	src/cel/lib/libpcre2.c \
	src/cel/lib/library.c \
	src/cel/lib/lists.c \
	src/cel/lib/matcher.cc \
	src/cel/lib/math.c \
	src/cel/lib/named_formats.c \
	src/cel/lib/networks.c \
	src/cel/lib/objects.c \
	src/cel/lib/operators.c \
	src/cel/lib/optionals.c \
	src/cel/lib/pattern.c \
	src/cel/lib/quantities.c \
	src/cel/lib/reads.c \
	src/cel/lib/regex.c \
	src/cel/lib/searches.c \
	src/cel/lib/semver.c \
	src/cel/lib/strings.c \
	src/cel/lib/times.c \
	src/cel/lib/url.c \
	src/cel/lib/urls.c \
	src/cel/lib/zone.c \
	src/cel/syntax/lexer.c \
	src/cel/syntax/names.c \
	src/cel/syntax/nodes.c \
	src/cel/syntax/parser.c \
	src/cel/syntax/project.c \
	src/cel/syntax/structs.c \
	src/config/envelope.c \
	src/config/files.c \
	src/config/json_schema.c \
	src/config/node.c \
	src/daemon/auditor.c \
	src/daemon/certificate.c \
	src/daemon/cluster_check.c \
	src/daemon/config_map.c \
	src/daemon/daemon.c \
	src/daemon/files.c \
	src/daemon/former_names.c \
	src/daemon/handover.c \
	src/daemon/lease.c \
	src/daemon/overlap.c \
	src/daemon/rediscovery.c \
	src/daemon/reload.c \
	src/daemon/tally.c \
	src/engine/admission/change.c \
	src/engine/admission/constraints.c \
	src/engine/admission/exemptions.c \
	src/engine/admission/match.c \
	src/engine/admission/plan.c \
	src/engine/admission/resource_rule.c \
	src/engine/admission/review.c \
	src/engine/admission/views.c \
	src/engine/admission/webhook.c \
	src/engine/fence.c \
	src/engine/finalizers.c \
	src/engine/reconcile/child_index.c \
	src/engine/reconcile/engine.c \
	src/engine/reconcile/heap.c \
	src/engine/reconcile/key.c \
	src/engine/reconcile/observe.c \
	src/engine/reconcile/pass.c \
	src/engine/reconcile/queue.c \
	src/engine/reconcile/readers.c \
	src/engine/reconcile/reconcilers.c \
	src/engine/reconcile/state.c \
	src/engine/reconcile/sweep.c \
	src/engine/reconcile/watches.c \
	src/engine/requirements.c \
	src/engine/setup.c \
	src/engine/unit.c \
	src/handlers/cnr/diff.c \
	src/handlers/cnr/handler.c \
	src/handlers/cnr/operations.c \
	src/handlers/etcd/abandon.c \
	src/handlers/etcd/address.c \
	src/handlers/etcd/claim.c \
	src/handlers/etcd/create.c \
	src/handlers/etcd/decide.c \
	src/handlers/etcd/gateway.c \
	src/handlers/etcd/handler.c \
	src/handlers/etcd/handover.c \
	src/handlers/etcd/health.c \
	src/handlers/etcd/intent.c \
	src/handlers/etcd/members.c \
	src/handlers/etcd/placement.c \
	src/handlers/etcd/reconcile.c \
	src/handlers/etcd/remove.c \
	src/handlers/etcd/restore.c \
	src/handlers/etcd/roster.c \
	src/handlers/etcd/secrets.c \
	src/handlers/etcd/status.c \
	src/handlers/etcd/teardown.c \
	src/handlers/kkmachine/admit.c \
	src/handlers/kkmachine/claim.c \
	src/handlers/kkmachine/handler.c \
	src/handlers/kkmachine/ownership.c \
	src/handlers/kkmachine/reconcile.c \
	src/handlers/kkmachine/save.c \
	src/handlers/load.c \
	src/handlers/mesh/admit.c \
	src/handlers/mesh/body.c \
	src/handlers/mesh/checks.c \
	src/handlers/mesh/delete.c \
	src/handlers/mesh/dependencies.c \
	src/handlers/mesh/handler.c \
	src/handlers/mesh/identity.c \
	src/handlers/mesh/kinds.c \
	src/handlers/mesh/oci.c \
	src/handlers/mesh/profile.c \
	src/handlers/mesh/reconcile.c \
	src/handlers/mesh/recover.c \
	src/handlers/mesh/references.c \
	src/handlers/mesh/status.c \
	src/handlers/npn/handler.c \
	src/handlers/npn/network.c \
	src/handlers/npn/reconcile.c \
	src/handlers/table.c \
	src/install/cert_manager.c \
	src/install/chart.c \
	src/install/chart_folder.c \
	src/install/compare.c \
	src/install/conversions.c \
	src/install/exclusions.c \
	src/install/extension.c \
	src/install/findings.c \
	src/install/labels.c \
	src/install/missing.c \
	src/install/obstacles.c \
	src/install/parts.c \
	src/install/rbac.c \
	src/install/registration.c \
	src/install/reservation.c \
	src/install/uninstall.c \
	src/install/webhooks.c \
	src/install/workload.c \
	src/json/admission_patch.c \
	src/json/diff.c \
	src/json/document.c \
	src/json/fingerprint.c \
	src/json/load_json.c \
	src/json/load_yaml.c \
	src/json/merge.c \
	src/json/patch.c \
	src/json/pointer.c \
	src/json/projection.c \
	src/json/quantity.c \
	src/json/read.c \
	src/json/scalar.c \
	src/json/scan.c \
	src/json/skim.c \
	src/json/skip.c \
	src/json/split.c \
	src/json/tree.c \
	src/json/value.c \
	src/json/write.c \
	src/json/yaml_write.c \
	src/kube/client/actions.c \
	src/kube/client/cluster.c \
	src/kube/client/discovery.c \
	src/kube/client/edit.c \
	src/kube/client/event.c \
	src/kube/client/fights.c \
	src/kube/client/kubeconfig.c \
	src/kube/client/list.c \
	src/kube/client/login.c \
	src/kube/client/lookup.c \
	src/kube/client/object_index.c \
	src/kube/client/offline.c \
	src/kube/client/plugin.c \
	src/kube/client/read.c \
	src/kube/client/request.c \
	src/kube/client/schemas.c \
	src/kube/client/session.c \
	src/kube/client/throttle.c \
	src/kube/client/watch.c \
	src/kube/client/write.c \
	src/kube/objects/condition.c \
	src/kube/objects/key.c \
	src/kube/objects/names.c \
	src/kube/objects/object.c \
	src/kube/objects/scope.c \
	src/kube/objects/secret.c \
	src/kube/objects/selector.c \
	src/net/address.c \
	src/net/circuit_breaker.c \
	src/net/crypto.c \
	src/net/http.c \
	src/net/libcrypto.c \
	src/net/libcurl.c \
	src/net/pki.c \
	src/net/url.c \
	src/policy/advice/effects.c \
	src/policy/advice/matching.c \
	src/policy/advice/mutations.c \
	src/policy/advice/text.c \
	src/policy/bind.c \
	src/policy/binding.c \
	src/policy/compiler.c \
	src/policy/constants.c \
	src/policy/conversion/compare.c \
	src/policy/conversion/conversion.c \
	src/policy/conversion/convert.c \
	src/policy/conversion/hub_fields.c \
	src/policy/effects/children.c \
	src/policy/effects/conditions.c \
	src/policy/effects/drift.c \
	src/policy/effects/driven.c \
	src/policy/effects/evaluate.c \
	src/policy/effects/finalizer.c \
	src/policy/effects/foreign_fields.c \
	src/policy/effects/managed_fields.c \
	src/policy/effects/ownership.c \
	src/policy/effects/parse.c \
	src/policy/effects/prune.c \
	src/policy/effects/reconcile.c \
	src/policy/effects/rights.c \
	src/policy/effects/template.c \
	src/policy/effects/trigger.c \
	src/policy/effects/workload.c \
	src/policy/exception.c \
	src/policy/excuses.c \
	src/policy/filter.c \
	src/policy/findings.c \
	src/policy/formats/autogen.c \
	src/policy/formats/constraint_match.c \
	src/policy/formats/conversion.c \
	src/policy/formats/exception.c \
	src/policy/formats/fields.c \
	src/policy/formats/gatekeeper.c \
	src/policy/formats/in_tree.c \
	src/policy/formats/kyverno.c \
	src/policy/formats/param_ref.c \
	src/policy/formats/parameters.c \
	src/policy/formats/rule.c \
	src/policy/formats/runtime_rule.c \
	src/policy/load.c \
	src/policy/match_conditions.c \
	src/policy/mutations/apply.c \
	src/policy/mutations/cel_patch.c \
	src/policy/mutations/for_each.c \
	src/policy/mutations/hook.c \
	src/policy/mutations/immutable.c \
	src/policy/mutations/json_patch.c \
	src/policy/mutations/labels.c \
	src/policy/mutations/list_item.c \
	src/policy/mutations/list_path.c \
	src/policy/mutations/merge_patch.c \
	src/policy/mutations/mutation.c \
	src/policy/mutations/owner_reference.c \
	src/policy/mutations/parse.c \
	src/policy/mutations/schema_merge.c \
	src/policy/mutations/writes.c \
	src/policy/params.c \
	src/policy/patterns.c \
	src/policy/pod_templates.c \
	src/policy/policy.c \
	src/policy/reads.c \
	src/policy/run.c \
	src/policy/runtime_handler.c \
	src/policy/scope.c \
	src/policy/set.c \
	src/policy/subresources.c \
	src/policy/typing/cures.c \
	src/policy/typing/kinds.c \
	src/policy/typing/paths.c \
	src/policy/typing/resources.c \
	src/policy/typing/typing.c \
	src/policy/typing/values.c \
	src/policy/validations.c \
	src/policy/workloads.c \
	src/schema/builtin.c \
	src/schema/item_key.c \
	src/schema/kinds.c \
	src/schema/merge.c \
	src/schema/merge_check.c \
	src/schema/openapi.c \
	src/schema/syntax.c \
	src/schema/type.c \
	src/tls/authority.c \
	src/tls/client.c \
	src/tls/libgnutls.c \
	src/tls/rotator.c \
	src/tls/serving.c \
	src/transport/acceptor.c \
	src/transport/cgi.c \
	src/transport/dispatcher.c \
	src/transport/fastcgi.c \
	src/transport/gateway.c \
	src/transport/https.c \
	src/transport/libmicrohttpd.c \
	src/transport/listener.c

# The files that every Helm chart has are part of the program.
CHART_FILES = src/install/chart/values.yaml src/install/chart/values.schema.json \
	src/install/chart/templates/NOTES.txt src/install/chart/templates/_helpers.tpl \
	src/install/chart/templates/install.yaml src/install/chart/templates/networkpolicy.yaml \
	src/install/chart/templates/podmonitor.yaml src/install/chart/templates/prometheusrule.yaml
nodist_libgrapnel_a_SOURCES = chart_files.c
chart_files.c: $(CHART_FILES) deploy/prometheus/alerts.yaml scripts/embed.sh Makefile
	$(AM_V_GEN)(cd "$(srcdir)" && $(SHELL) scripts/embed.sh gr_chart_files \
		files/alerts.yaml=deploy/prometheus/alerts.yaml \
		$$(for file in $(CHART_FILES); do echo "$${file#src/install/chart/}=$$file"; done)) >$@.part && mv $@.part $@
MOSTLYCLEANFILES = chart_files.c

noinst_HEADERS = \
	include/grapnel/api/admission.h \
	include/grapnel/api/audit.h \
	include/grapnel/api/checks.h \
	include/grapnel/api/conversion.h \
	include/grapnel/api/coverage.h \
	include/grapnel/api/hook_call.h \
	include/grapnel/api/reconcile.h \
	include/grapnel/api/router.h \
	include/grapnel/api/server_additions.h \
	include/grapnel/api/simulation.h \
	include/grapnel/api/status.h \
	include/grapnel/api/users.h \
	include/grapnel/base/bounds.h \
	include/grapnel/base/cache.h \
	include/grapnel/base/clock.h \
	include/grapnel/base/encoding.h \
	include/grapnel/base/error.h \
	include/grapnel/base/file.h \
	include/grapnel/base/hash.h \
	include/grapnel/base/library.h \
	include/grapnel/base/log.h \
	include/grapnel/base/map.h \
	include/grapnel/base/memory.h \
	include/grapnel/base/metrics.h \
	include/grapnel/base/process.h \
	include/grapnel/base/reclaim.h \
	include/grapnel/base/recycle.h \
	include/grapnel/base/text.h \
	include/grapnel/base/thread.h \
	include/grapnel/capi/cluster.h \
	include/grapnel/capi/conditions.h \
	include/grapnel/capi/runtime_hooks.h \
	include/grapnel/capi/save.h \
	include/grapnel/capi/template.h \
	include/grapnel/cel/cel.h \
	include/grapnel/cel/check.h \
	include/grapnel/cel/libpcre2.h \
	include/grapnel/cel/template.h \
	include/grapnel/config/envelope.h \
	include/grapnel/config/files.h \
	include/grapnel/config/json_schema.h \
	include/grapnel/config/node.h \
	include/grapnel/daemon/daemon.h \
	include/grapnel/engine/call.h \
	include/grapnel/engine/change.h \
	include/grapnel/engine/child_index.h \
	include/grapnel/engine/engine.h \
	include/grapnel/engine/exemptions.h \
	include/grapnel/engine/fence.h \
	include/grapnel/engine/finalizers.h \
	include/grapnel/engine/handler.h \
	include/grapnel/engine/match.h \
	include/grapnel/engine/pass.h \
	include/grapnel/engine/queue.h \
	include/grapnel/engine/readers.h \
	include/grapnel/engine/requirements.h \
	include/grapnel/engine/review.h \
	include/grapnel/engine/setup.h \
	include/grapnel/engine/webhook.h \
	include/grapnel/handlers/load.h \
	include/grapnel/handlers/table.h \
	include/grapnel/install/chart.h \
	include/grapnel/install/cluster.h \
	include/grapnel/install/crd_patch.h \
	include/grapnel/install/extension.h \
	include/grapnel/install/findings.h \
	include/grapnel/install/install.h \
	include/grapnel/json/document.h \
	include/grapnel/json/fingerprint.h \
	include/grapnel/json/patch.h \
	include/grapnel/json/projection.h \
	include/grapnel/json/quantity.h \
	include/grapnel/json/split.h \
	include/grapnel/json/text.h \
	include/grapnel/json/value.h \
	include/grapnel/kube/client.h \
	include/grapnel/kube/cluster.h \
	include/grapnel/kube/condition.h \
	include/grapnel/kube/fights.h \
	include/grapnel/kube/key.h \
	include/grapnel/kube/names.h \
	include/grapnel/kube/object.h \
	include/grapnel/kube/offline.h \
	include/grapnel/kube/scope.h \
	include/grapnel/kube/secret.h \
	include/grapnel/kube/session.h \
	include/grapnel/kube/watch.h \
	include/grapnel/net/address.h \
	include/grapnel/net/http.h \
	include/grapnel/net/libcrypto.h \
	include/grapnel/net/libcurl.h \
	include/grapnel/net/pki.h \
	include/grapnel/net/url.h \
	include/grapnel/policy/conversion.h \
	include/grapnel/policy/desired_state.h \
	include/grapnel/policy/load.h \
	include/grapnel/policy/match_conditions.h \
	include/grapnel/policy/runtime_handler.h \
	include/grapnel/schema/kinds.h \
	include/grapnel/schema/merge.h \
	include/grapnel/schema/openapi.h \
	include/grapnel/schema/syntax.h \
	include/grapnel/schema/type.h \
	include/grapnel/tls/authority.h \
	include/grapnel/tls/libgnutls.h \
	include/grapnel/tls/rotator.h \
	include/grapnel/tls/serving.h \
	include/grapnel/transport/libmicrohttpd.h \
	include/grapnel/transport/server.h \
	src/api/apiserver/apiserver.h \
	src/api/apiserver/defaults.h \
	src/api/apiserver/service.h \
	src/api/apiserver/tolerations.h \
	src/api/audit/scope.h \
	src/api/audit/steps.h \
	src/api/callers.h \
	src/api/exchange.h \
	src/api/outcomes.h \
	src/api/protocols/admission_review.h \
	src/api/protocols/held_children.h \
	src/api/protocols/protocols.h \
	src/api/query.h \
	src/api/routes.h \
	src/api/simulated_request.h \
	src/api/transition.h \
	src/cel/check/calls.h \
	src/cel/check/comparisons.h \
	src/cel/check/inferred.h \
	src/cel/eval/compare.h \
	src/cel/eval/fields.h \
	src/cel/eval/index.h \
	src/cel/eval/miss.h \
	src/cel/eval/run.h \
	src/cel/eval/value.h \
	src/cel/lib/arithmetic.h \
	src/cel/lib/backtracker.h \
	src/cel/lib/library.h \
	src/cel/lib/matcher.h \
	src/cel/lib/pattern.h \
	src/cel/lib/reads.h \
	src/cel/lib/regex.h \
	src/cel/lib/scan.h \
	src/cel/lib/searches.h \
	src/cel/lib/url.h \
	src/cel/lib/zone.h \
	src/cel/syntax/lexer.h \
	src/cel/syntax/names.h \
	src/cel/syntax/nodes.h \
	src/cel/syntax/structs.h \
	src/cel/syntax/tree.h \
	src/cli/call_case.h \
	src/cli/cli.h \
	src/cli/commands.h \
	src/cli/completion.h \
	src/cli/conversion_case.h \
	src/cli/excerpt.h \
	src/cli/expect.h \
	src/cli/help.h \
	src/cli/inputs.h \
	src/cli/junit.h \
	src/cli/kyverno_inputs.h \
	src/cli/kyverno_results.h \
	src/cli/other_tests.h \
	src/cli/outcomes.h \
	src/cli/output.h \
	src/cli/prepare.h \
	src/cli/report.h \
	src/cli/report_format.h \
	src/cli/schemas.h \
	src/cli/table.h \
	src/cli/test_files.h \
	src/cli/tested_policy.h \
	src/cli/traits.h \
	src/cli/verdicts.h \
	src/daemon/auditor.h \
	src/daemon/cluster_tasks.h \
	src/daemon/config_map.h \
	src/daemon/files.h \
	src/daemon/lease.h \
	src/daemon/overlap.h \
	src/daemon/reload.h \
	src/daemon/tally.h \
	src/engine/admission/plan.h \
	src/engine/admission/resource_rule.h \
	src/engine/reconcile/heap.h \
	src/engine/reconcile/internal.h \
	src/handlers/cnr/cnr.h \
	src/handlers/etcd/etcd.h \
	src/handlers/kkmachine/kkmachine.h \
	src/handlers/mesh/mesh.h \
	src/handlers/mesh/oci.h \
	src/handlers/npn/npn.h \
	src/install/compare.h \
	src/install/conversions.h \
	src/install/embedded.h \
	src/install/exclusions.h \
	src/install/parts.h \
	src/install/registration.h \
	src/install/webhooks.h \
	src/json/pointer.h \
	src/json/scalar.h \
	src/json/scan.h \
	src/json/skip.h \
	src/json/tree.h \
	src/kube/client/internal.h \
	src/kube/client/login.h \
	src/kube/client/object_index.h \
	src/kube/client/plugin.h \
	src/kube/client/throttle.h \
	src/net/circuit_breaker.h \
	src/policy/advice/advice.h \
	src/policy/advice/text.h \
	src/policy/binding.h \
	src/policy/compiler.h \
	src/policy/constants.h \
	src/policy/conversion/conversion.h \
	src/policy/conversion/hub_fields.h \
	src/policy/dialect.h \
	src/policy/effects/children.h \
	src/policy/effects/conditions.h \
	src/policy/effects/drift.h \
	src/policy/effects/effects.h \
	src/policy/effects/evaluate.h \
	src/policy/effects/finalizer.h \
	src/policy/effects/managed_fields.h \
	src/policy/effects/ownership.h \
	src/policy/effects/rights.h \
	src/policy/effects/template.h \
	src/policy/effects/trigger.h \
	src/policy/effects/workload.h \
	src/policy/exception.h \
	src/policy/excuses.h \
	src/policy/filter.h \
	src/policy/findings.h \
	src/policy/formats/autogen.h \
	src/policy/formats/constraint_match.h \
	src/policy/formats/fields.h \
	src/policy/formats/format.h \
	src/policy/formats/param_ref.h \
	src/policy/formats/parameters.h \
	src/policy/formats/runtime_rule.h \
	src/policy/mutations/immutable.h \
	src/policy/mutations/list_path.h \
	src/policy/mutations/mutation.h \
	src/policy/mutations/schema_merge.h \
	src/policy/mutations/types.h \
	src/policy/mutations/writes.h \
	src/policy/names.h \
	src/policy/params.h \
	src/policy/patterns.h \
	src/policy/pod_templates.h \
	src/policy/policy.h \
	src/policy/reads.h \
	src/policy/run.h \
	src/policy/scope.h \
	src/policy/set.h \
	src/policy/subresources.h \
	src/policy/typing/cures.h \
	src/policy/typing/typing.h \
	src/policy/validations.h \
	src/policy/workloads.h \
	src/schema/builtin.h \
	src/schema/builtin.inc \
	src/schema/item_key.h \
	src/transport/acceptor.h \
	src/transport/dispatcher.h \
	src/transport/gateway.h \
	src/transport/listener.h

check_PROGRAMS = tests/package/linked
TESTS = $(check_PROGRAMS)
tests_package_linked_SOURCES = tests/package/linked.c
tests_package_linked_LDADD = $(DLOPENED_LIBS)

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/unit_test
else
check-local:
	@echo "make check needs cmocka; install it and run configure again" >&2; exit 1
endif
tests_unit_unit_test_SOURCES = \
	tests/unit/base.c \
	tests/unit/cel.c \
	tests/unit/conditions.c \
	tests/unit/dialects.c \
	tests/unit/drift.c \
	tests/unit/etcd.c \
	tests/unit/fights.c \
	tests/unit/indexes.c \
	tests/unit/kinds.c \
	tests/unit/kube.c \
	tests/unit/main.c \
	tests/unit/merge.c \
	tests/unit/patch.c \
	tests/unit/projection.c \
	tests/unit/queue.c \
	tests/unit/reader.c \
	tests/unit/starve.c \
	tests/unit/support.c \
	tests/unit/support.h \
	tests/unit/yaml.c
tests_unit_unit_test_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS) -DTEST_DATA='"$(abs_srcdir)/tests/data"'
tests_unit_unit_test_LDADD = $(LDADD) $(CMOCKA_LIBS)

# Built by ./dev fuzz, with clang.
EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = \
	tests/fuzz/fuzz.h tests/fuzz/main.c tests/fuzz/product.c tests/fuzz/reshape.c tests/fuzz/texts.c \
	tests/fuzz/values.c tests/fuzz/conversion.c
tests_fuzz_fuzzer_CPPFLAGS = $(AM_CPPFLAGS) -DTEST_DATA='"$(abs_srcdir)/tests/data"'
tests_fuzz_fuzzer_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

man1_MANS = grapnel.1
grapnel.1: grapnel$(EXEEXT)
	$(AM_V_GEN)./grapnel$(EXEEXT) --man >$@.part && mv $@.part $@
CLEANFILES = grapnel.1 _grapnel grapnel.fish

completiondir = $(datadir)/bash-completion/completions
completion_DATA = deploy/completion/grapnel

zshcompletiondir = $(datadir)/zsh/site-functions
zshcompletion_DATA = _grapnel
_grapnel: grapnel$(EXEEXT)
	$(AM_V_GEN)./grapnel$(EXEEXT) completion zsh >$@.part && mv $@.part $@

fishcompletiondir = $(datadir)/fish/vendor_completions.d
fishcompletion_DATA = grapnel.fish
grapnel.fish: grapnel$(EXEEXT)
	$(AM_V_GEN)./grapnel$(EXEEXT) completion fish >$@.part && mv $@.part $@

# The units are installed with the program's real path. Each service gets hardening.conf as a drop-in.
systemdunitdir = $(prefix)/lib/systemd/system
UNITS = grapnel.service grapnel-fastcgi.service grapnel-fastcgi.socket grapnel-sweep.service grapnel-sweep.timer
DROP_INS = grapnel.service.d/hardening.conf grapnel-.service.d/hardening.conf
install-units:
	for file in $(DROP_INS); do \
	    $(INSTALL_DATA) -D "$(srcdir)/deploy/systemd/hardening.conf" "$(DESTDIR)$(systemdunitdir)/$$file" || exit; \
	done
	for file in $(UNITS); do \
	    $(INSTALL_DATA) "$(srcdir)/deploy/systemd/$$file" "$(DESTDIR)$(systemdunitdir)" && \
	    sed -i 's|=/usr/local/bin/|=$(bindir)/|' "$(DESTDIR)$(systemdunitdir)/$$file" || exit; \
	done
uninstall-units:
	for file in $(UNITS) $(DROP_INS); do rm -f "$(DESTDIR)$(systemdunitdir)/$$file"; done
.PHONY: install-units uninstall-units

MANUAL = README.md LICENSE certs deploy docs
install-data-local: install-units
	$(MKDIR_P) "$(DESTDIR)$(docdir)"
	cd "$(srcdir)" && find $(MANUAL) -type f -exec $(INSTALL_DATA) -D {} "$(DESTDIR)$(docdir)/{}" \;
uninstall-local: uninstall-units
	cd "$(DESTDIR)$(docdir)" && rm -rf $(MANUAL)

EXTRA_DIST = $(MANUAL) $(CHART_FILES) .clang-format .clang-tidy .dockerignore Dockerfile debian dev scripts setup.cfg \
	tests/bench tests/conftest.py tests/data tests/demo.py tests/e2e tests/harness tests/package \
	tests/fuzz/corpus tests/fuzz/fixtures tests/fuzz/words.dict .pre-commit-hooks.yaml
