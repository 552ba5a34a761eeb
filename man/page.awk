# Turns help texts into one man page. The first text is the program's, and the rest its commands'.

function escaped(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return text ~ /^[.']/ ? "\\&" text : text
}

function put(line) {
    if (part == "common")
        common[common_count++] = line
    else
        print line
}

/^Usage: / {
    usage = substr($0, length("Usage: ") + 1)
    part = ""
    if (program) {
        print (has_commands++ ? "" : ".SH COMMANDS IN DETAIL\n") ".SS \"" escaped(usage) "\""
        next
    }
    program = $2
    getline
    getline
    summary = $0
    sub(/\.( .*|$)/, "", summary)
    print ".TH " toupper(program) " 1 \"\" \"Motley " version "\" \"User Commands\""
    print ".SH NAME\n" program " \\- " escaped(tolower(substr(summary, 1, 1)) substr(summary, 2))
    print ".SH SYNOPSIS\n.B " escaped(usage) "\n.SH DESCRIPTION"
}

# They are told once. A command may lack one that it has replaced, so the longest list counts.
/^Flags of every command:$/ {
    part = "common"
    keep_longest()
    next
}

/^(Flags|Commands):$/ {
    part = $0
    if (!has_commands)
        print ".SH " toupper(substr($0, 1, length($0) - 1))
    next
}

/^$/ {
    part = ""
    starts_paragraph = 1
    next
}

# An item is a command, or a flag and perhaps a placeholder; its text may be on the next line.
part && /^  [^ ]/ {
    item = substr($0, 3)
    if (!match(item, /^-[^ ]+ [^ ]*([A-Z]|\|)[^ ]*/))
        match(item, /^(-[^ ]+|[a-z-]+( [a-z-]+)?)/)
    put(".TP\n.B \"" escaped(substr(item, 1, RLENGTH)) "\"")
    $0 = substr(item, RLENGTH + 1)
}

part {
    sub(/^ +/, "")
    if ($0 != "")
        put(escaped($0))
    next
}

{
    if (starts_paragraph)
        print ".PP"
    starts_paragraph = 0
    # An indented line is an example or a table's row.
    print (/^ / ? ".nf\n" escaped($0) "\n.fi" : escaped($0))
}

function keep_longest(    i) {
    if (common_count > longest_count) {
        longest = ""
        for (i = 0; i < common_count; i++)
            longest = longest "\n" common[i]
        longest_count = common_count
    }
    common_count = 0
}

END {
    keep_longest()
    if (longest)
        print ".SH FLAGS OF EVERY COMMAND" longest
    print ".SH SEE ALSO\n.BR " (program == "motley" ? "motleyd" : "motley") " (1)"
}
