// Helpers for the common shapes. Import them with: local mp = import 'metapipe.libsonnet';
{
  local asset(folder, settings, metadata) = {
    [folder + '/metadata.json']: metadata,
    [folder + '/settings.json']: settings,
  },
  local folderOf(id) = std.strReplace(id, '.', '/'),
  local tested(folder, tests) = if tests == [] then {} else { [folder + '/tests.json']: tests },

  // Puts a list of objects from paths to contents together. Unlike `+`, it stays quick for thousands.
  files(parts):: { [path]: part[path] for part in std.flattenArrays([if std.isArray(p) then p else [p] for p in parts]) for path in std.objectFields(part) },

  integration(name, settings, metadata={}):: asset('integrations/' + name, settings, metadata),
  export(name, settings, metadata={}):: asset('exports/' + name, settings, metadata),
  orchestration(name, settings, metadata={}):: asset('orchestrations/' + name, settings, metadata),

  table(id, settings={}, tests=[], metadata={})::
    local folder = 'integrations/' + folderOf(id);
    asset(folder, settings, metadata) + tested(folder, tests),
  model(id, sql, settings={}, tests=[], metadata={})::
    local folder = 'models/' + folderOf(id);
    asset(folder, settings, metadata) + tested(folder, tests) + { [folder + '/sql-model.sql']: sql },
  trigger(id, settings, metadata={}):: asset('exports/' + folderOf(id), settings, metadata),

  notNull(columns):: { type: 'not_null', columns: if std.isArray(columns) then columns else [columns] },
  unique(columns):: self.notNull(columns) { type: 'unique' },
  primaryKey(columns):: [self.notNull(columns), self.unique(columns)],
  acceptedValues(column, values):: { type: 'accepted_values', column: column, values: values },
  relationship(column, to, toColumn):: { type: 'relationship', column: column, to: to, to_column: toColumn },

  // A name or a text as SQL.
  name(text):: '"' + std.strReplace(text, '"', '""') + '"',
  text(text):: "'" + std.strReplace(text, "'", "''") + "'",
  trim(text):: std.stripChars(text, ' \t\r\n'),
}
