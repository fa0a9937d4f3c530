"""Table selection with all of Spider-ACL in one catalog: python -m benchmarks.selection spider-access-control.zip"""

import argparse
from collections import defaultdict
from statistics import mean

import schemagate
import sqlglot
from sqlglot import exp

from benchmarks import spider
from sqlpolicy import Guard, Policy


def peer(databases):
    catalog = schemagate.Catalog(embedder=schemagate.HashingEmbedder())
    for database in databases:
        for table, types in database.tables.items():
            columns = [schemagate.Column(*each) for each in types.items()]
            catalog.add(schemagate.ObjectDoc(table, schema=database.name, columns=columns))
    catalog.infer_foreign_keys()
    catalog.index()
    return lambda question: {f"{hit.doc.schema}.{hit.doc.name}".lower() for hit in catalog.select(question).hits}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip")
    parser.add_argument("--every", type=int, default=1, help="take every Nth question")
    arguments = parser.parse_args()
    samples = spider.load(arguments.zip)
    databases = list(dict.fromkeys(each.database for each in samples))
    questions = list({(each.database, each.question): each for each in samples}.values())[:: arguments.every]
    sql = "\n".join(each.sql for each in databases) + "GRANT pg_read_all_data TO everything;"
    guard = Guard(Policy.from_sql(sql), role="everything")
    print(f"{len(questions):,} questions, {sum(len(each.tables) for each in databases):,} tables")
    select, figures = peer(databases), defaultdict(list)
    for sample in questions:
        tables = sqlglot.parse_one(sample.query, "postgres").find_all(exp.Table)
        gold, theirs = {f"{sample.database.name}.{each.name}".lower() for each in tables}, select(sample.question)
        text = guard.schema(sample.question, tables=len(theirs) or 1)
        ours = {line.split()[2].replace('"', "").lower() for line in text.splitlines()}
        figures["tables"].append(len(theirs))
        figures["characters"].append(len(text))
        for name, found in (("sqlpolicy", ours), ("schemagate", theirs)):
            figures[f"{name}, recall"].append(len(gold & found) / len(gold))
            figures[f"{name}, all gold tables"].append(gold <= found)
    print(f"the whole DDL has {len(guard.schema()):,} characters; means for a question:")
    print(*(f"  {mean(values):10.3f}  {name}" for name, values in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
