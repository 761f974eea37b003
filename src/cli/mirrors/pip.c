#include "cli/mirrors/finders.h"

#include "base/mem.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/words.h"

#include <stdlib.h>

/* Importing pip takes a third of a second. So this runs only the file of pip's that has its
 * defaults, installed or from the wheel that venv uses, and reads the settings in pip's order. */
static const char SCRIPT[] =
    "import configparser, glob, importlib.util, json, os, sys\n"
    "def defaults():\n"
    "    name, pip = 'pip/_internal/models/index.py', importlib.util.find_spec('pip')\n"
    "    if pip and pip.origin:\n"
    "        return pip.loader.get_data(os.path.dirname(pip.origin)[:-3] + name)\n"
    "    import zipfile\n"
    "    places = [os.path.dirname(os.__file__) + '/ensurepip/_bundled',\n"
    "              '/usr/share/python-wheels']\n"
    "    wheels = [wheel for place in places for wheel in glob.glob(place + '/pip-*.whl')]\n"
    "    return zipfile.ZipFile(wheels[0]).read(name)\n"
    "scope, env = {'__name__': '__main__'}, os.environ.get\n"
    "exec(defaults(), scope)\n"
    "named, home = env('PIP_CONFIG_FILE'), os.path.expanduser('~')\n"
    "files = [d + '/pip/pip.conf' for d in (env('XDG_CONFIG_DIRS') or '/etc/xdg').split(':')]\n"
    "files += ['/etc/pip.conf']\n"
    "if not (named and os.path.exists(named)):\n"
    "    files += [home + '/.pip/pip.conf',\n"
    "              (env('XDG_CONFIG_HOME') or home + '/.config') + '/pip/pip.conf']\n"
    "files += [sys.prefix + '/pip.conf'] + ([named] if named else [])\n"
    "parser = configparser.RawConfigParser()\n"
    "read = [] if named == os.devnull else parser.read(files)\n"
    "pairs = [p for s in ('global', 'install') if s in parser for p in parser.items(s)]\n"
    "pairs += [(k[4:], v) for k, v in os.environ.items() if k.startswith('PIP_')]\n"
    "found = {k.lower().replace('_', '-').lstrip('-'): v for k, v in pairs if v}\n"
    "if 'cert' in found:\n"
    "    found['cert'] = os.path.expanduser(found['cert'])\n"
    "json.dump({'settings': found, 'files': read, 'index': scope['PyPI'].simple_url,\n"
    "           'file_host': scope['PyPI'].file_storage_domain}, sys.stdout)\n";

struct pip {
    json_t *mirror;
    const json_t *settings;
    struct site default_index;
    const char *default_file_host;
    struct slice netrc;
};

/* An index's files lie beside its pages. A password is spread that far only by the convention. */
static struct slice reach_of_index(const struct site *site)
{
    struct slice path = site_path(site);
    return !site->login || slice_ends_with(path, "simple") ? site_parent(path) : path;
}

static struct slice reach_of_page(const struct site *site)
{
    return site_parent(slice_str(site->url + site->path_at));
}

static int grant_default_files(const struct pip *pip, struct err *e)
{
    AUTO_FREE char *url = mem_format("https://%s", pip->default_file_host);
    struct site site;
    if (site_parse(slice_str(url), "pip's file host", &site, e) < 0)
        return -1;
    return site_grant(pip->mirror, &site, site_path(&site), e);
}

/* Local directories are passed over: the box cannot see them. */
static int add_sites(const struct pip *pip, const char *setting, const char *fallback,
                     struct slice (*reach)(const struct site *), json_t *list, struct err *e)
{
    struct slice rest = slice_str(json_text_at(pip->settings, setting, fallback)), url;
    while (words_next(&rest, &url)) {
        struct site site;
        if (!site_is_web(url))
            continue;
        if (site_parse(url, setting, &site, e) < 0)
            return -1;
        /* A login for the default index is for uploads. */
        bool is_default = host_equals(&site.host, &pip->default_index.host);
        if ((is_default ? grant_default_files(pip, e) : site_use_netrc(&site, pip->netrc, e)) < 0 ||
            site_grant(pip->mirror, &site, reach(&site), e) < 0)
            return -1;
        json_array_append_new(list, json_string(site.url));
    }
    return 0;
}

static bool uses_index(const struct pip *pip)
{
    static const char *const yes[] = {"1", "y", "yes", "t", "true", "on"};
    for (size_t i = 0; i < ARRAY_LEN(yes); i++)
        if (slice_equals_nocase(slice_str(json_text_at(pip->settings, "no-index", "")), yes[i]))
            return false;
    return true;
}

static int add_all_sites(const struct pip *pip, struct err *e)
{
    AUTO_JSON json_t *indexes = json_array();
    AUTO_JSON json_t *pages = json_array();
    json_object_set(pip->mirror, "indexes", indexes);
    json_object_set(pip->mirror, "find_links", pages);
    if (uses_index(pip) &&
        (add_sites(pip, "index-url", pip->default_index.url, reach_of_index, indexes, e) < 0 ||
         add_sites(pip, "extra-index-url", "", reach_of_index, indexes, e) < 0))
        return -1;
    return add_sites(pip, "find-links", "", reach_of_page, pages, e);
}

static json_t *ask_python(struct err *e)
{
    const struct tool_call call = {
        .argv = (const char *const[]){"python3", "-I", "-B", "-c", SCRIPT, NULL},
        .install = "Python with pip or venv",
        .check = "python3 -m pip config list",
    };
    if (caller_check_path(getenv("PIP_CONFIG_FILE"), e) < 0 ||
        caller_check_path(getenv("XDG_CONFIG_HOME"), e) < 0)
        return NULL;
    AUTO_JSON json_t *answer = caller_ask(&call, e);
    const json_t *files = json_object_get(answer, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        if (caller_check_path(json_string_value(json_array_get(files, i)), e) < 0)
            return NULL;
    return json_incref(answer);
}

int find_pip(json_t *mirror, struct err *e)
{
    AUTO_JSON json_t *answer = ask_python(e);
    AUTO_FREE char *netrc_path = caller_path("NETRC", ".netrc");
    AUTO_BUF struct buf netrc = {.max = CALLER_MAX_FILE};
    if (!answer || caller_read(netrc_path, &netrc, e) < 0)
        return -1;
    struct pip pip = {
        .mirror = mirror,
        .settings = json_object_get(answer, "settings"),
        .default_file_host = json_text_at(answer, "file_host", ""),
        .netrc = buf_slice(&netrc),
    };
    struct slice index = slice_str(json_text_at(answer, "index", ""));
    const char *ca = json_text_at(pip.settings, "cert", getenv("REQUESTS_CA_BUNDLE"));
    if (site_parse(index, "pip's default index", &pip.default_index, e) < 0 ||
        site_trust_file(mirror, ca ? ca : getenv("CURL_CA_BUNDLE"), e) < 0)
        return -1;
    return add_all_sites(&pip, e);
}
