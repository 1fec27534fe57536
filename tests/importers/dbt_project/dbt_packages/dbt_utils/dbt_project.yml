# Stands in for the package of this name, which can't be installed without a network.
name: dbt_utils
